// Package chaos runs the real binaries and real clients through seeded faults, and then checks the
// guarantees against the clients' own records. A short run is part of make test; make chaos is the long one.
package chaos
