package reconcile

import (
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

var (
	// footer is psql's count of rows, in any language, or mysql's.
	footer = regexp.MustCompile(`^\((\d+) ?\pL[^()]*\)$|^(\d+) rows? in set\b`)
	// rounded is a long number as a spreadsheet shows it, with most of its digits lost.
	rounded = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)
	// textFormula is how an export keeps a spreadsheet from reading an id as a number.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
)

// entry is an id or a key. It is empty if its row has other cells only.
type entry struct {
	text string
	line int
	// mayBeHeader is set on the first entry of a list in which no header was found.
	mayBeHeader bool
}

// list reads entries as psql, mysql or a spreadsheet writes them.
type list struct {
	layout
	lines          *lineReader
	wanted, listOf string
	// rows counts those since the header.
	rows int
	// piped makes an empty line a row, in a list with one column. Otherwise skipped counts it.
	piped   bool
	skipped int64
	// spaced is set after a line that psql follows with an empty one: its count of rows, or a row of its table.
	spaced bool
}

func newList(r io.Reader, column, listOf string) *list {
	return &list{lines: newLineReader(r), wanted: column, listOf: listOf}
}

// CheckList reads a whole list, so that a fault in it is known before any finding.
func (r Request) CheckList(from io.Reader, maxEntries int) error {
	for _, err := range newList(from, r.Column, r.ListOf).entries() {
		if maxEntries--; err != nil {
			return err
		} else if maxEntries < 0 {
			return spec.TooLarge.Fieldf("list", "has too many entries for one request; use rmq reconcile")
		}
	}
	return nil
}

// entries ends after an error.
func (l *list) entries() iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		var err error
		head := l.lines.peek(headLines)
		if err = l.lines.err(); err == nil {
			l.layout, err = findLayout(head, l.wanted, l.listOf)
		}
		for err == nil {
			row, more := l.lines.next()
			if !more {
				break
			}
			var e entry
			if e, err = l.read(row); err == nil && e.line != 0 && !yield(e, nil) {
				return
			}
		}
		if err == nil {
			err = l.lines.err()
		}
		if err != nil {
			yield(entry{}, err)
		}
	}
}

// read returns the zero entry for a line that is no row.
func (l *list) read(row line) (entry, error) {
	text := strings.TrimSpace(row.text)
	switch count := footer.FindStringSubmatch(text); {
	case row.number <= l.headerLine, l.ruled && rule.MatchString(text), l.rows == 0 && separatorHint.MatchString(text):
		return entry{}, nil
	case count != nil:
		l.spaced = true
		return entry{}, l.checkCount(row, count[1]+count[2])
	case isBlank(text):
		return l.readBlank(row), nil
	case strings.TrimPrefix(text, "\ufeff") == l.headerText: // of another file that was appended
		l.rows = 0
		return entry{}, nil
	}
	l.spaced = strings.HasPrefix(row.text, " ")
	values, err := l.cellsOf(row)
	if err != nil {
		return entry{}, err
	}
	if len(values) > l.width && slices.ContainsFunc(values[l.width:], func(cell string) bool { return cell != "" }) {
		return entry{}, row.errorf("it has %d columns and not %d, so a value may hold the separator; export the list as CSV", len(values), l.width)
	}
	e := entry{line: row.number, mayBeHeader: l.header == "" && l.rows == 0}
	if l.column < len(values) {
		e.text = textFormula.ReplaceAllString(values[l.column], "$1")
	}
	l.rows++
	return e, checkEntry(row, e.text)
}

// readBlank tells a NULL from layout, as far as that is possible.
func (l *list) readBlank(row line) entry {
	switch {
	case l.width > 1, l.ruled, l.spaced && row.text == "":
	case l.piped, row.text == `""`:
		l.rows++
		return entry{line: row.number}
	default:
		l.skipped++
	}
	return entry{}
}

// cellsOf takes further lines while a quote is open.
func (l *list) cellsOf(row line) ([]string, error) {
	values, err := cells(row.text, l.separator)
	if err == nil {
		return values, nil
	}
	var whole strings.Builder
	whole.WriteString(row.text)
	for open := strings.Count(row.text, `"`)%2 == 1; open && whole.Len() < maxRow; {
		next, more := l.lines.next()
		if !more {
			break
		}
		whole.WriteString("\n" + next.text)
		open = strings.Count(next.text, `"`)%2 == 0
	}
	if values, err = cells(whole.String(), l.separator); err != nil {
		return nil, row.errorf("a quote is not closed, or text follows it")
	}
	return values, nil
}

// checkCount notices rows that looked like empty lines, as psql prints NULL.
func (l *list) checkCount(row line, digits string) error {
	count, _ := strconv.Atoi(digits)
	switch rows := l.rows; {
	case count == rows-1 && l.header == "":
		return row.errorf("it counts %d rows, so the first line is a header; name it as the column", count)
	case count != rows:
		return row.errorf("it counts %d rows, but %d have a value; the others may be NULL, or the list is not whole", count, rows)
	}
	l.rows = 0
	return nil
}

func checkEntry(row line, text string) error {
	switch err := spec.ValidateLine("an entry", text, spec.MaxID); {
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return row.errorf("it is not UTF-8; save the list as CSV in UTF-8")
	case rounded.MatchString(text):
		return row.errorf("a spreadsheet has rounded the value to %s; format the column as text, and enter it again", text)
	case err != nil:
		return row.errorf("%.40q is too long for an id or a key, or holds a control character", text)
	}
	return nil
}
