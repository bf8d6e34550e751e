package reconcile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

func readAll(text, column string) (entries []string, err error) {
	for e, err := range newList(strings.NewReader(text), column, "ids").entries() {
		if err != nil {
			return nil, err
		}
		entries = append(entries, e.text)
	}
	return entries, nil
}

func TestAListReadsTheSameHoweverItWasWritten(t *testing.T) {
	t.Parallel()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("order_id\tcents\r\n007\t1\r\nKöln 2\t2\r\n")
	require.NoError(t, err)
	for name, c := range map[string]struct{ text, column string }{
		"plain":                {text: "007\nKöln 2"},
		"blank lines":          {text: "\n007  \n\n\tKöln 2\n\n"},
		"Windows":              {text: "\ufeff007\r\nKöln 2\r\n"},
		"old Mac":              {text: "id\r007\rKöln 2\r"},
		"UTF-16":               {text: utf16},
		"psql":                 {text: "  paid  \n--------\n 007\n Köln 2\n(2 rows)\n\n"},
		"psql in Chinese":      {text: "  paid  \n--------\n 007\n Köln 2\n(2 行记录)\n\n"},
		"psql with columns":    {text: " cents | orderId | note\n-------+---------+-----\n     1 | 007     | \"a, b\n     2 | Köln 2  | \n(2 rows)\n"},
		"psql -A":              {text: "id|cents\n007|1\nKöln 2|2\n(2 rows)\n"},
		"psql -At":             {text: "1|007\n2|Köln 2\n", column: "2"},
		"mysql":                {text: "+--------+\n| paid   |\n+--------+\n| 007    |\n| Köln 2 |\n+--------+\n2 rows in set (0.00 sec)\n"},
		"mysql with no header": {text: "+--------+\n| 007    |\n| Köln 2 |\n+--------+\n"},
		"quoted":               {text: "\"id\",\"note\"\n\"007\",\"two\nlines, \"\"quoted\"\"\"\n\"Köln 2\",\"\"\n"},
		"semicolons":           {text: "sep=;\nBetrag;Bestellung\n1,50;007\n2,50;Köln 2\n;\n", column: "bestellung"},
		"title":                {text: "Paid orders,,\n,,\nOrder no.,Total,\n007,1,\nKöln 2,2,\n"},
		"title, one column":    {text: "Paid orders\n\npaid\n007\nKöln 2\n", column: "paid"},
		"text formula":         {text: "id\n\"=\"\"007\"\"\"\n=\"Köln 2\"\n"},
		"two files":            {text: "id,n\n007,1\n\ufeffid,n\nKöln 2,2\n"},
		"several id columns":   {text: "customer_id,id\n1,007\n2,Köln 2\n"},
	} {
		entries, err := readAll(c.text, c.column)
		require.NoError(t, err, name)
		require.Equal(t, []string{"007", "Köln 2"}, entries, name)
	}
}

func TestNoEntryIsDroppedInSilence(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][]string{
		"alpha\nbeta\n":           {"alpha", "beta"},
		"order-id\nx\n":           {"order-id", "x"},
		"\"a,b\"\nc,d\n\" e \"\n": {"a,b", "c,d", " e "},
		"id,cents\n,5\na,6\n":     {"", "a"},
		"id\n----\n(0 rows)\n":    nil,
	} {
		entries, err := readAll(text, "")
		require.NoError(t, err, text)
		require.Equal(t, want, entries, text)
	}
}

func TestAnEmptyLineFromAPipeIsANull(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][]string{
		"\na\n\nb\n\n":              {"", "a", "", "b", ""}, // psql -At
		" a\n \n b\n\n":             {"a", "", "b"},         // psql -t
		"id\na\n\n(2 rows)\n":       {"a", ""},              // psql -A
		" id\n---\n a\n(1 row)\n\n": {"a"},
	} {
		list := newList(strings.NewReader(text), "", "ids")
		list.piped = true
		var entries []string
		for e, err := range list.entries() {
			require.NoError(t, err, text)
			entries = append(entries, e.text)
		}
		require.Equal(t, want, entries, text)
	}
}

func TestAFaultInAListIsNamed(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\n \n":                                   "is empty",
		"order-1|no\norder-2|no\n":                "column is needed",
		"a,1\nb,2\n":                              "column is needed",
		"order_id,customer_id\n1,2\n":             "column is needed",
		"id\n1.23457E+15\n":                       "line 2: a spreadsheet has rounded",
		"id\nK\xf6ln\n":                           "line 2: it is not UTF-8",
		"id,note\na,\"open\nb,x\n":                "line 2: a quote is not closed",
		" id \n----\n a\n \n(2 rows)\n":           "counts 2 rows, but 1",
		"paid\na\n(1 row)\n":                      "the first line is a header",
		" note | id\n---+---\n a|b | c\n":         "line 3: it has 3 columns",
		"PK\x03\x04\x14\x00":                      "save it as CSV",
		"id\n" + strings.Repeat("x", 129):         "line 2",
		"id\na\n" + strings.Repeat("x", maxRow+1): "line 3: it is longer",
	} {
		_, err := readAll(text, "")
		require.ErrorIs(t, err, spec.Invalid, "%.40q", text)
		require.ErrorContains(t, err, want)
	}
	_, err := readAll("id,cents\n", "order")
	require.ErrorContains(t, err, "is in no header")
	require.ErrorIs(t, Request{}.CheckList(strings.NewReader("a\nb\nc\n"), 2), spec.TooLarge)
}

func FuzzList(f *testing.F) {
	f.Add("id|n\n--+--\n a | 1\n(1 row)\n", "")
	f.Add("|\n\"a\nb\",c\n", "2")
	f.Fuzz(func(t *testing.T, text, column string) {
		entries, _ := readAll(text, column)
		for _, entry := range entries {
			require.NoError(t, spec.ValidateLine("entry", entry, spec.MaxID))
		}
	})
}
