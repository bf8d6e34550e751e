package manage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rivo/uniseg"
	"github.com/rodaine/table"
	"go.yaml.in/yaml/v3"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// output sends results to w, and all that is only for people to notes.
type output struct {
	json     bool
	w, notes io.Writer
}

func (o output) note(format string, args ...any) {
	_, _ = fmt.Fprintln(o.notes, printable(fmt.Sprintf(format, args...)))
}

// show prints value as JSON, or else the page that text writes.
func show[T any](o output, value T, text func(*page)) error {
	var p page
	if o.json {
		encoder := json.NewEncoder(&p)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(value); err != nil {
			return err
		}
	} else {
		text(&p)
	}
	_, err := p.WriteTo(o.w)
	return err
}

// showList prints a list as a table, whose header is given as one string.
func showList[T any](o output, items []T, next, header string, row func(T) []string) error {
	if !o.json && len(items) == 0 {
		o.note("Nothing found.")
		return nil
	}
	err := show(o, admin.Page[T]{Items: items, NextCursor: next}, func(p *page) { p.table(header, slice.Map(items, row)) })
	if !o.json && next != "" {
		o.note("There may be more: raise --limit, or go on with --cursor=%s", next)
	}
	return err
}

// showSettings prints settings as rmq apply reads them, and names the secrets that are set.
func showSettings[T any](o output, settings T, endpoints spec.Endpoints) error {
	text, err := yaml.Marshal(settings)
	if err != nil {
		return err
	}
	return show(o, settings, func(p *page) {
		p.block(string(text))
		p.secretNotes(endpoints)
	})
}

// page collects text for a terminal. Whatever goes through its methods cannot send the terminal a command.
type page struct{ bytes.Buffer }

func (p *page) line(format string, args ...any) {
	p.WriteString(printable(fmt.Sprintf(format, args...)) + "\n")
}

// block writes text that may span lines.
func (p *page) block(text string) {
	for line := range strings.Lines(text) {
		p.line("%s", strings.TrimSuffix(line, "\n"))
	}
}

// field writes a labelled value, unless it is empty.
func (p *page) field(label, value string) {
	if value != "" {
		p.line("%-14s%s", label, value)
	}
}

func (p *page) table(header string, rows [][]string) {
	var text bytes.Buffer
	columns := slice.Map(strings.Fields(header), func(name string) any { return name })
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = printable(cell); cell == "" {
				row[i] = "-"
			}
		}
	}
	table.New(columns...).WithWriter(&text).WithWidthFunc(uniseg.StringWidth).SetRows(rows).Print()
	for line := range strings.Lines(text.String()) {
		p.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

// printable writes control characters, and those that turn the direction of text, as Go escapes.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// brief shortens text for a table's last column.
func brief(text string) string {
	if runes := []rune(text); len(runes) > 100 {
		return string(runes[:99]) + "…"
	}
	return text
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

func number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func yes(b bool) string {
	if b {
		return "yes"
	}
	return ""
}
