// Package examples runs the demo, the examples and the README's program against the real binaries.
package examples
