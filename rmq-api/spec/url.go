package spec

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// beyondHost matches what may as well be a path or a query as a password.
	beyondHost      = regexp.MustCompile(`(?s)/|\?.*=`)
	userinfoEscaper = strings.NewReplacer("@", "%40", "?", "%3F", "#", "%23")
)

// EscapeUserinfo makes the URL of a database or a broker read the same to every parser: the user and the
// password end at the last @. Left alone, parsers take part of a password for the host, look it up and print it.
// A URL that can be read in two ways is refused. The error quotes none of it.
func EscapeUserinfo(rawURL string) (string, error) {
	scheme, rest, found := strings.Cut(rawURL, "://")
	if !found || strings.ContainsAny(scheme, ":@") {
		return "", errors.New("the URL must look like SCHEME://USER:PASSWORD@HOST")
	}
	end := max(strings.LastIndexByte(rest, '@'), 0)
	if beyondHost.MatchString(rest[:end]) {
		return "", errors.New("the URL does not show where its password ends: write / and ? in a user or a password as %2F and %3F, and an @ after the host as %40")
	}
	return scheme + "://" + userinfoEscaper.Replace(rest[:end]) + rest[end:], nil
}
