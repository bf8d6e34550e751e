// Package service holds black-box tests of the service and the scheduler. They run the real
// binaries, and use only what a user has: the SDK, the IDL, the broker and HTTP endpoints.
package service
