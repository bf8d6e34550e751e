package rmq

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/internal/ascii"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// RMQ's text is UTF-8, and the caller's database and connections need not be. On MySQL the helpers' columns
// hold bytes, which no character set touches. On PostgreSQL they hold text, so there the helpers pass bytes and
// name the encoding themselves, unless the server and the connection are both UTF8.

// encoding is that of a PostgreSQL database. It is zero if text needs no care.
type encoding struct {
	server string
	// holdsUTF8 is set if its columns can hold UTF-8 as it is. Any encoding with one byte to a character can.
	holdsUTF8 bool
}

// textParameter is the placeholder of an argument that textArgument has made.
func (e encoding) textParameter() string {
	switch {
	case e.server == "":
		return "?"
	case e.holdsUTF8:
		return "convert_from(?, getdatabaseencoding())"
	}
	return "convert_from(?, 'UTF8')"
}

func (e encoding) textArgument(text string) any {
	if e.server == "" {
		return text
	}
	return append([]byte{}, text...)
}

// optionalText is textArgument, with NULL for no text.
func (e encoding) optionalText(text string) any {
	if text == "" {
		return nil
	}
	return e.textArgument(text)
}

// textColumns selects columns as they are stored, for decode.
func (e encoding) textColumns(names ...string) string {
	if e.server == "" {
		return strings.Join(names, ", ")
	}
	const end = ", getdatabaseencoding())"
	return "convert_to(" + strings.Join(names, end+", convert_to(") + end
}

// An outbox row's reason starts with a mark of how its text is stored. The table has no column for that,
// and a helper may lack the right to add one.
const (
	markUTF8     = "encoding=UTF8;"
	markDatabase = "encoding=database;"
	// defaultMark marks the rows of other programs. The first release's tables have no such default.
	defaultMark = "DEFAULT CASE WHEN getdatabaseencoding() <> 'UTF8' THEN '" + markDatabase + "' END"
)

// ownMark is that of the text that textParameter stores.
func (e encoding) ownMark() string {
	switch {
	case e.server == "":
		return ""
	case e.holdsUTF8:
		return markUTF8
	}
	return markDatabase
}

// cutMark splits a stored reason.
func cutMark(stored string) (mark, reason string) {
	for _, mark := range []string{markUTF8, markDatabase} {
		if reason, found := strings.CutPrefix(stored, mark); found {
			return mark, reason
		}
	}
	return "", stored
}

// decode turns the texts of one row into UTF-8. If it refuses the row, they stay as they are.
//
// A row with no mark may be from the first release's SDK, which stored UTF-8 unless its connection converted text.
// So if all of it is valid UTF-8, and means something else in the database's encoding, only a person can tell.
func (d database) decode(ctx context.Context, mark string, texts ...*string) (refusal, err error) {
	if d.server == "" || mark == markUTF8 {
		return nil, nil
	}
	maybeUTF8 := mark == "" && !slices.ContainsFunc(texts, func(text *string) bool { return !utf8.ValidString(*text) })
	converted := make([]string, len(texts))
	for i, text := range texts {
		if converted[i] = *text; ascii.Is(*text) {
			continue
		}
		switch converted[i], err = d.toUTF8(ctx, *text); {
		case isUntranslatable(err) && maybeUTF8:
			return nil, nil
		case isUntranslatable(err):
			return spec.Invalid.Errorf("the row's text has bytes that stand for no character in %s", d.server), nil
		case err != nil:
			return nil, err
		case maybeUTF8 && converted[i] != *text:
			refusal = spec.Invalid.Errorf("the row's text can be UTF-8 or %s: set parked_at = NULL, and reason = '%s' if it looks right in a "+
				"SELECT with client_encoding UTF8, or reason = '%s' if it looks garbled", d.server, markDatabase, markUTF8)
		}
	}
	for i := 0; i < len(texts) && refusal == nil; i++ {
		*texts[i] = converted[i]
	}
	return refusal, nil
}

// toUTF8 converts text from the encoding of a PostgreSQL database.
func (d database) toUTF8(ctx context.Context, text string) (string, error) {
	var converted []byte
	err := queryRow(ctx, d, "SELECT convert($1, getdatabaseencoding(), 'UTF8')", []byte(text)).Scan(&converted)
	return string(converted), err
}

// storable spells out what the database may have no characters for, and so reads the same with any mark.
func (e encoding) storable(text string) string {
	if e.server == "" || ascii.Is(text) {
		return text
	}
	return strings.Trim(fmt.Sprintf("%+q", text), `"`)
}

// hexMark starts an id or a name that a deduplication table holds in hexadecimal. Neither may hold a control character.
const hexMark = "\x01"

// dedupText returns an id or a name as a deduplication table holds it. In hexadecimal, it fits every encoding and is the
// same to every connection. But a row that has it as plain text must still be found: count counts those.
func (d database) dedupText(ctx context.Context, text, count string, args ...any) (string, error) {
	if d.server == "" || ascii.Is(text) {
		return text, nil
	}
	var plain int
	if err := queryRow(ctx, d, d.bind(count), append(args, text)...).Scan(&plain); plain > 0 || err != nil && !isUntranslatable(err) {
		return text, err
	}
	return hexMark + hex.EncodeToString([]byte(text)), nil
}

// fromDedupText undoes dedupText.
func fromDedupText(stored string) string {
	digits, marked := strings.CutPrefix(stored, hexMark)
	if text, err := hex.DecodeString(digits); marked && err == nil {
		return string(text)
	}
	return stored
}

// checkMySQLText refuses what would convert the helpers' bytes, or take two ids for one.
func (d database) checkMySQLText(ctx context.Context, tables []table) error {
	var client, connection string
	if err := queryRow(ctx, d, "SELECT @@character_set_client, @@character_set_connection").Scan(&client, &connection); err != nil {
		return err
	}
	if client != connection {
		return spec.Invalid.Fieldf("db", "has connections that convert all values from %s to %s: connect with charset=utf8mb4, and set no other", client, connection)
	}
	for _, t := range tables {
		columns, err := collect(ctx, d, scanOne[string],
			"SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? AND character_set_name IS NOT NULL", t.name)
		if err != nil {
			return err
		}
		for _, column := range columns {
			if definition := t.column(column); definition != "" {
				return spec.Invalid.Fieldf("db", "has a character set on %s.%s, which must hold bytes: run ALTER TABLE %[1]s MODIFY %[3]s", t.name, column, definition)
			}
		}
	}
	return nil
}

// isUntranslatable recognises PostgreSQL's errors about bytes that an encoding lacks.
func isUntranslatable(err error) bool { return sqlState(err) == "22021" || sqlState(err) == "22P05" }
