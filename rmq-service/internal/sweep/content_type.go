package sweep

import (
	"bytes"
	"context"
	"regexp"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// formData matches text that starts with a name and a value. Base64's padding does not match.
var formData = regexp.MustCompile(`^[^\s="]+=[^=]`)

// checkContentType labels a check-back's body. A producer's own content type holds. Without one, text is labelled as
// the Java RMQ labels it, because a handler that cannot find its parameters answers no, which cancels a committed message.
//
// The Java RMQ also posts any other text, such as a bare number, as a form. Only an imported message goes so here:
// some frameworks hide a form's raw body from a handler that does not expect one.
func checkContentType(m *dal.Message, imported bool) string {
	const charset = ";charset=UTF-8" // without it, a servlet reads ISO-8859-1
	_, properties := m.HeadersAndProperties()
	switch body := m.Body; {
	case m.ContentType != "" || properties.IsEncoded() || len(body) == 0 || !utf8.Valid(body):
	case body[0] == '{' || body[0] == '[':
		if bytes.ContainsFunc(body, func(r rune) bool { return r >= utf8.RuneSelf }) {
			return "application/json" + charset
		}
		return "application/json"
	case body[0] == '<':
		return "application/xml" + charset
	case imported || formData.Match(body):
		return "application/x-www-form-urlencoded" + charset
	}
	return spec.ContentTypeOf(m.ContentType, properties, m.Body)
}

// importedAmong asks only about those messages whose content type depends on the answer.
func (h *Handler) importedAmong(ctx context.Context, messages []*dal.Message) (map[string]spec.State, error) {
	var ids []string
	for _, m := range messages {
		if m.Producer == "" && checkContentType(m, true) != checkContentType(m, false) {
			ids = append(ids, m.ID)
		}
	}
	return h.Store.ImportedStates(ctx, ids)
}
