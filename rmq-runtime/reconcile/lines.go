package reconcile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// maxRow is the longest row of a list, with all its columns.
const maxRow = 1 << 20

// line has its number, which counts from 1.
type line struct {
	number int
	text   string
}

func (l line) errorf(format string, args ...any) error {
	return spec.Invalid.Fieldf("list", "has a fault on line %d: "+format, append([]any{l.number}, args...)...)
}

// lineReader reads text that is in UTF-8, or in UTF-16 with a byte-order mark.
type lineReader struct {
	scanner *bufio.Scanner
	// ahead holds the lines that have been read and not yet taken.
	ahead []line
	count int
}

func newLineReader(r io.Reader) *lineReader {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxRow)
	scanner.Split(scanLines)
	return &lineReader{scanner: scanner}
}

// scanLines also ends a line at a lone carriage return, as Excel for the Mac writes it.
func scanLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// peek returns the next lines, up to a count.
func (r *lineReader) peek(count int) []line {
	for len(r.ahead) < count && r.scanner.Scan() {
		r.count++
		r.ahead = append(r.ahead, line{r.count, r.scanner.Text()})
	}
	return r.ahead
}

func (r *lineReader) next() (line, bool) {
	if len(r.peek(1)) == 0 {
		return line{}, false
	}
	next := r.ahead[0]
	r.ahead = r.ahead[1:]
	return next, true
}

func (r *lineReader) err() error {
	if err := r.scanner.Err(); !errors.Is(err, bufio.ErrTooLong) {
		return err
	}
	return line{number: r.count + 1}.errorf("it is longer than %d bytes", maxRow)
}

// oneColumn is the separator of a list that has no other. No entry can hold it.
const oneColumn = '\x1f'

// cells splits a row, and trims each cell that is not quoted. An error means that a quote is not closed, or that text follows it.
func cells(row string, separator rune) ([]string, error) {
	parts := strings.Split(row, string(separator))
	quoted := false
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
		quoted = quoted || strings.HasPrefix(parts[i], `"`)
	}
	// Databases' tables quote nothing, and so a quote there is part of a value.
	if !quoted || separator == '|' {
		return parts, nil
	}
	reader := csv.NewReader(strings.NewReader(strings.TrimRight(row, " ")))
	reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
	return reader.Read()
}
