// Package ascii tells text that every encoding writes alike.
package ascii

import (
	"strings"
	"unicode"
)

// Is reports whether text has only ASCII characters.
func Is(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
