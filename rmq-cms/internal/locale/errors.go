package locale

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// The service words its errors in English, with the API's names. errors.yaml has the console's wording for each, by its format string.

// errorText is one entry of errors.yaml.
type errorText struct {
	pattern *regexp.Regexp
	byTag   map[string]string
}

var (
	verb = regexp.MustCompile(`%%|%[.\d]*[a-z]`)
	// slot is {1} for the format's first value. {1:state} looks the value up under that prefix, and {1:error} words it as an error of its own.
	slot = regexp.MustCompile(`\{(\d)(?::(\w+))?\}`)
)

func loadErrors() (texts []errorText, err error) {
	var byFormat map[string]map[string]string
	data, err := files.ReadFile("errors.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &byFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("load the texts of errors: %w", err)
	}
	// The longest go first, since a short format such as "must be %s" fits many messages.
	for _, format := range slices.SortedFunc(maps.Keys(byFormat), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		texts = append(texts, errorText{patternOf(format), byFormat[format]})
	}
	return texts, nil
}

func patternOf(format string) *regexp.Regexp {
	pattern, between := "(?s)^", verb.Split(format, -1)
	for i, v := range verb.FindAllString(format, -1) {
		group := cmp.Or(map[byte]string{'%': "%", 'q': `("(?:[^"\\]|\\.)*")`, 'd': `(-?\d+)`}[v[len(v)-1]], "(.*?)")
		pattern += regexp.QuoteMeta(between[i]) + group
	}
	return regexp.MustCompile(pattern + regexp.QuoteMeta(between[len(between)-1]) + "$")
}

// Sentence words a message of the service's, without the name of its field. One that it does not know stays as it is.
func (l Language) Sentence(message string) string {
	text, known := l.reword(message)
	switch runes := []rune(text); {
	case !known:
		return message
	case l.Tag == Chinese:
		return text + "。"
	case strings.HasPrefix(text, "user:"), strings.HasPrefix(text, "token:"):
		return text + "."
	default:
		return string(unicode.ToUpper(runes[0])) + string(runes[1:]) + "."
	}
}

func (l Language) reword(message string) (text string, known bool) {
	for _, e := range l.errors {
		values := e.pattern.FindStringSubmatch(message)
		if values == nil {
			continue
		}
		return cmp.Or(slot.ReplaceAllStringFunc(e.byTag[l.Tag], func(s string) string {
			parts := slot.FindStringSubmatch(s)
			i, _ := strconv.Atoi(parts[1])
			switch prefix := parts[2]; prefix {
			case "":
				return values[i]
			case "error":
				nested, _ := l.reword(values[i])
				return nested
			default:
				return "“" + l.Or(prefix+"."+values[i], values[i]) + "”"
			}
		}), message), true
	}
	return message, false
}
