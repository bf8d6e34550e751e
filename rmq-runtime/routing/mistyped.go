package routing

import (
	"regexp"
	"strings"
)

// secondPair finds another name=value within a value, and the quotes or the separator of a list around it.
var secondPair = regexp.MustCompile(`[,;，；&|\s][^\s=]+\s*=|[,;，；|]\s*[\w.-]+\s*[:：]|[,;，；]$|^["'].*["']$`)

// IsMistyped reports whether a binding's header, typed as name=value, is more likely a slip than meant, as "region=eu, tier=gold" is.
func IsMistyped(name, value string) bool {
	return name == "" || strings.ContainsAny(name, " \t,;:，；：\"'") || secondPair.MatchString(value) || value != strings.TrimSpace(value)
}
