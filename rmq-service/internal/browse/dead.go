package browse

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const (
	maxDeadGroups = 200
	// maxMask is the length at which a masked reason is cut. Stack traces differ further down.
	maxMask = 200
)

// DeadGroups groups a query's newest dead messages by destination and by masked or exact reason, largest first.
func DeadGroups(ctx context.Context, store *dal.Store, q Query, byExactReason bool) (*adminpb.DeadGroups, error) {
	q.States = []spec.State{spec.Dead}
	found, err := sample(ctx, store, q)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found.matches, func(a, b lists.Entry) int {
		return cmp.Or(cmp.Compare(b.StateTime(), a.StateTime()), q.span().Compare(a.Position, b.Position))
	})
	type key struct{ queue, topic, reason string }
	var groups []*adminpb.DeadGroup
	places, counted := map[key]*adminpb.DeadGroup{}, map[key]bool{}
	for _, e := range found.matches {
		whole := key{queue: e.Queue, reason: exact(e.Reason)}
		if e.Queue == "" {
			whole.topic = e.Topic
		}
		k := whole
		if !byExactReason {
			k.reason = Mask(e.Reason)
		}
		g := places[k]
		if g == nil {
			g = &adminpb.DeadGroup{Queue: k.queue, Topic: k.topic, Reason: k.reason, ExampleId: e.ID, ExampleReason: e.Reason, LastAt: e.StateTime(), Capped: found.cut(e.Group)}
			places[k], groups = g, append(groups, g)
		}
		if g.Count, g.FirstAt = g.Count+1, e.StateTime(); !counted[whole] {
			g.Reasons, counted[whole] = g.Reasons+1, true
		}
	}
	slices.SortStableFunc(groups, func(a, b *adminpb.DeadGroup) int { return cmp.Compare(b.Count, a.Count) })
	shown := min(len(groups), maxDeadGroups)
	return &adminpb.DeadGroups{Items: groups[:shown], Capped: found.capped || shown < len(groups), Omitted: int32(len(groups) - shown)}, nil
}

// exact is a reason as a filter names it. It is never empty, which would select every reason.
func exact(reason string) string { return cmp.Or(oneLine(reason), "-") }

// oneLine turns each run of white space and control characters into one space, since forms and terminals alter those.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// Mask replaces each word that holds a digit, such as an id, an amount or an address, with "#".
// The result is one line, and never empty.
func Mask(reason string) string {
	var masked strings.Builder
	masked.Grow(min(len(reason), maxMask))
	space, skipTo := false, 0
	for i, r := range reason {
		switch {
		case i < skipTo:
			continue
		case masked.Len() >= maxMask:
			return masked.String()
		case unicode.IsSpace(r) || unicode.IsControl(r):
			space = masked.Len() > 0
			continue
		case space:
			masked.WriteByte(' ')
			space = false
		}
		word := leadingWord(reason[i:])
		switch skipTo = i + len(word); {
		case word == "":
			masked.WriteRune(r)
		case strings.ContainsFunc(word, unicode.IsDigit):
			masked.WriteByte('#')
		default:
			masked.WriteString(word[:min(len(word), maxMask)])
		}
	}
	return cmp.Or(masked.String(), "#")
}

// leadingWord returns the ASCII letters and digits at the start of text, with the marks that join them in ids and amounts.
// Other scripts end a word, because they may have no spaces.
func leadingWord(text string) string {
	digit := func(i int) bool { return i < len(text) && text[i]-'0' < 10 }
	plain := func(i int) bool { return digit(i) || (i < len(text) && (text[i]|0x20)-'a' < 26) }
	joins := func(i int) bool {
		return strings.IndexByte("-_.", text[i]) >= 0 || (text[i] == ',' && digit(i-1) && digit(i+1))
	}
	end := 0
	for plain(end) || (end > 0 && plain(end+1) && joins(end)) {
		end++
	}
	return text[:end]
}
