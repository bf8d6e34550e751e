package reconcile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// headLines is how far down a header is looked for.
const headLines = 50

var (
	// namesEntries matches the headers that are taken without being asked for, such as id, order_id, orderId or Order no.
	namesEntries = regexp.MustCompile(`^(?:(?:\D*[_ .])?(?i:ids?|keys?|uuid|number|ref|reference)|\D*[_ .](?i:no\.?)|\D*\p{Ll}(?:I[dD]|Key|No|Number|Ref))$`)
	// rule is a line of psql's or mysql's table.
	rule = regexp.MustCompile(`^\+?-{2,}[-+]*$`)
	// separatorHint is the line with which Excel is told the separator.
	separatorHint = regexp.MustCompile(`^"?sep=."?$`)
)

// layout says where a list has its entries.
type layout struct {
	separator rune
	// column is the index of the entries among width cells.
	column, width int
	// header is that column's, if there is one. The entries start after headerLine.
	header     string
	headerLine int
	headerText string
	// ruled is set for a table that is drawn with lines.
	ruled bool
}

// isBlank also knows the empty rows of a spreadsheet.
func isBlank(text string) bool { return strings.Trim(text, " \t,;\"\u00a0") == "" }

// split tries the separators on a line, and takes the one that gives the most cells.
func split(text string) (row []string, separator rune) {
	row, separator = []string{strings.TrimSpace(text)}, oneColumn
	for _, candidate := range []rune{oneColumn, '\t', '|', ';', ','} {
		if parts, err := cells(text, candidate); err == nil && (len(parts) > len(row) || candidate == oneColumn) {
			row, separator = parts, candidate
		}
	}
	return row, separator
}

// filled counts the cells that have a value.
func filled(row []string) (count int) {
	for _, cell := range row {
		if cell != "" {
			count++
		}
	}
	return count
}

// findLayout never guesses in a way that could drop an entry in silence. A header that it misses shows as an unknown entry.
func findLayout(head []line, column, listOf string) (layout, error) {
	isRule := func(l line) bool { return rule.MatchString(strings.TrimSpace(l.text)) }
	all, ruled := head, slices.ContainsFunc(head, isRule)
	head = slices.DeleteFunc(slices.Clone(head), func(l line) bool { return isBlank(l.text) || separatorHint.MatchString(l.text) || isRule(l) })
	if len(head) == 0 {
		return layout{}, spec.Invalid.Fieldf("list", "is empty, without even a header; the command that wrote it may have failed")
	}
	if strings.HasPrefix(head[0].text, "PK\x03\x04") || strings.HasPrefix(head[0].text, "\xd0\xcf\x11\xe0") {
		return layout{}, spec.Invalid.Fieldf("list", "is a workbook or an archive; save it as CSV")
	}
	first, separator := split(head[0].text)
	plain := layout{separator: separator, width: len(first), ruled: ruled}
	// A table with no header and one row has a rule below that row too, and then ends.
	underlined := head[0].number < len(all) && isRule(all[head[0].number]) && (len(head) > 1 || !isRule(all[0]))
	if number, err := strconv.Atoi(column); err == nil {
		if plain.column = number - 1; number < 1 || number > len(first) {
			return plain, spec.Invalid.Fieldf("column", "is %d, but line %d has %d columns", number, head[0].number, len(first))
		}
		return plain.orHeader(first, head[0], underlined), nil
	}
	for _, l := range head {
		row, separator := split(l.text)
		if i := headerIndex(row, column, listOf); i >= 0 && (column != "" || l == head[0] || filled(row) > 1) {
			return layout{separator: separator, column: i, width: len(row), header: row[i], headerLine: l.number, headerText: strings.TrimSpace(l.text), ruled: ruled}, nil
		}
		if column == "" && filled(row) > 1 { // the lines before it may be titles
			if l == head[0] || len(row) == len(first) || strings.Contains(first[0], " ") {
				return plain, errColumns(l, row)
			}
			break
		}
	}
	if column != "" {
		return plain, spec.Invalid.Fieldf("column", "%.130q is in no header of the first %d lines; line %d has %.200q", column, headLines, head[0].number, head[0].text)
	}
	plain.column = max(0, slices.IndexFunc(first, func(cell string) bool { return cell != "" }))
	return plain.orHeader(first, head[0], underlined), nil
}

// orHeader takes the first row for a header if it is sure to be one.
func (l layout) orHeader(first []string, at line, underlined bool) layout {
	if underlined || namesEntries.MatchString(first[l.column]) {
		l.header, l.headerLine, l.headerText = first[l.column], at.number, strings.TrimSpace(at.text)
	}
	return l
}

// headerIndex finds the column that is asked for. If none is, it finds the one that can only be meant.
func headerIndex(row []string, column, listOf string) int {
	only := func(matches func(string) bool) int {
		i := slices.IndexFunc(row, matches)
		if i >= 0 && slices.ContainsFunc(row[i+1:], matches) {
			return -1
		}
		return i
	}
	if column != "" {
		return only(func(cell string) bool { return strings.EqualFold(cell, strings.TrimSpace(column)) })
	}
	if i := only(namesEntries.MatchString); i >= 0 {
		return i
	}
	return only(func(cell string) bool { return strings.EqualFold(cell+"s", listOf) })
}

func errColumns(l line, row []string) error {
	return spec.Invalid.Fieldf("column", "is needed, because line %d has several: %.200q. Give its header or its number. If the line is one entry, put it in double quotes",
		l.number, strings.Join(row, ", "))
}
