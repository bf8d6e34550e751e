package bulk

import (
	"regexp"
	"slices"

	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// skips counts a job's skipped messages by reason. Reasons that differ only in the ids and names that they quote are one, so there are few.
type skips []*adminpb.Skip

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func (s *skips) add(reason string, count int64) {
	shape := quoted.ReplaceAllString(reason, "")
	if i := slices.IndexFunc(*s, func(known *adminpb.Skip) bool { return quoted.ReplaceAllString(known.Reason, "") == shape }); i >= 0 {
		(*s)[i].Count += count
	} else {
		*s = append(*s, &adminpb.Skip{Count: count, Reason: reason})
	}
}
