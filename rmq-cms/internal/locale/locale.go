// Package locale holds the console's words in each language.
package locale

import (
	"embed"
	"fmt"
	"strconv"
	"time"

	"github.com/nicksnyder/go-i18n/v2/i18n"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/language"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// The languages, as BCP 47 tags.
const (
	English = "en"
	Chinese = "zh-CN"
)

// Missing starts what is shown in place of a key that no catalog has.
const Missing = "⟦"

//go:embed *.yaml
var files embed.FS

// Catalog holds every language.
type Catalog struct {
	matcher   language.Matcher
	languages []Language
}

// Language words things in one language.
type Language struct {
	// Tag is English or Chinese.
	Tag       string
	localizer *i18n.Localizer
	errors    []errorText
}

// Load reads the embedded catalogs.
func Load() (*Catalog, error) {
	bundle := i18n.NewBundle(language.English)
	bundle.RegisterUnmarshalFunc("yaml", yaml.Unmarshal)
	for prefix, sentences := range map[string]map[string]string{"next.": admin.NextSentences, "note.": admin.NoteSentences} {
		for code, sentence := range sentences {
			if err := bundle.AddMessages(language.English, &i18n.Message{ID: prefix + code, Other: sentence}); err != nil {
				return nil, fmt.Errorf("add the sentence of %s: %w", code, err)
			}
		}
	}
	errorTexts, err := loadErrors()
	if err != nil {
		return nil, err
	}
	catalog := &Catalog{}
	for _, tag := range []string{English, Chinese} {
		if _, err := bundle.LoadMessageFileFS(files, tag+".yaml"); err != nil {
			return nil, fmt.Errorf("load the %s catalog: %w", tag, err)
		}
		catalog.languages = append(catalog.languages, Language{tag, i18n.NewLocalizer(bundle, tag), errorTexts})
	}
	catalog.matcher = language.NewMatcher(bundle.LanguageTags())
	return catalog, nil
}

// Pick returns the best language for the first preference that has one. Each is a tag or an Accept-Language header.
func (c *Catalog) Pick(preferences ...string) Language {
	_, index := language.MatchStrings(c.matcher, preferences...)
	return c.languages[index]
}

// T returns the text of key. Pairs are the names and values of its placeholders.
func (l Language) T(key string, pairs ...string) string {
	return l.localize(&i18n.LocalizeConfig{MessageID: key}, pairs)
}

// N is T for a text that depends on a number, which fills {{.Count}} unless pairs do.
func (l Language) N(key string, count int64, pairs ...string) string {
	return l.localize(&i18n.LocalizeConfig{MessageID: key, PluralCount: count}, append([]string{"Count", Number(count)}, pairs...))
}

// Or returns the text of key, or fallback for a word that only a newer service knows.
func (l Language) Or(key, fallback string, pairs ...string) string {
	if text := l.T(key, pairs...); text != Missing+key {
		return text
	}
	return fallback
}

// Span words a length of time in its largest whole unit.
func (l Language) Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < 2*time.Minute:
		return l.N("span.seconds", int64(d/time.Second))
	case d < 2*time.Hour:
		return l.N("span.minutes", int64(d/time.Minute))
	case d < 2*day:
		return l.N("span.hours", int64(d/time.Hour))
	}
	return l.N("span.days", int64(d/day))
}

// Relative words the distance from now to t.
func (l Language) Relative(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d >= time.Second:
		return l.T("time.ahead", "Span", l.Span(d))
	case d <= -time.Second:
		return l.T("time.ago", "Span", l.Span(-d))
	}
	return l.T("time.now")
}

// Number groups digits in threes, as both languages do.
func Number(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func (l Language) localize(config *i18n.LocalizeConfig, pairs []string) string {
	if len(pairs) > 0 {
		data := make(map[string]string, len(pairs)/2)
		for i := 0; i+1 < len(pairs); i += 2 {
			data[pairs[i]] = pairs[i+1]
		}
		config.TemplateData = data
	}
	text, err := l.localizer.Localize(config)
	if err != nil {
		return Missing + config.MessageID
	}
	return text
}
