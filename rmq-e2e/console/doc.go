// Package console tests the JSON API and the web console of the real binaries, with plain HTTP and in Chromium.
package console
