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

// DeadGroups groups a query's newest dead messages by destination and masked reason, largest first.
func DeadGroups(ctx context.Context, store *dal.Store, q Query) (*adminpb.DeadGroups, error) {
	q.States = []spec.State{spec.Dead}
	entries, capped, err := sample(ctx, store, q)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b lists.Entry) int { return q.span().Compare(a.Position, b.Position) })
	var groups []*adminpb.DeadGroup
	places := map[adminpb.DeadGroup]int{}
	for _, e := range entries {
		key := adminpb.DeadGroup{Queue: e.Queue, Reason: Mask(e.Reason)}
		if e.Queue == "" {
			key.Topic = e.Topic
		}
		place, known := places[key]
		if !known {
			place, places[key] = len(groups), len(groups)
			key.ExampleId, key.ExampleReason, key.LastAt = e.ID, e.Reason, e.CreatedAt
			groups = append(groups, &key)
		}
		groups[place].Count++
		groups[place].FirstAt = e.CreatedAt
	}
	slices.SortStableFunc(groups, func(a, b *adminpb.DeadGroup) int { return cmp.Compare(b.Count, a.Count) })
	return &adminpb.DeadGroups{Items: groups[:min(len(groups), maxDeadGroups)], Capped: capped || len(groups) > maxDeadGroups}, nil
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
