package admin_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// words returns every text of up to four of the letters.
func words(letters string) []string {
	all := []string{""}
	for i := 0; len(all[i]) < 4; i++ {
		for _, letter := range letters {
			all = append(all, all[i]+string(letter))
		}
	}
	return all
}

func TestAPatternCoversItsNamesAndNoWiderPattern(t *testing.T) {
	t.Parallel()
	names, patterns := words("a."), words("a.*")
	for _, pattern := range patterns {
		grant := admin.Grant{Patterns: []string{pattern}}
		reference := regexp.MustCompile("^" + strings.NewReplacer(".", `\.`, "*", ".*").Replace(pattern) + "$")
		for _, name := range names {
			require.Equal(t, reference.MatchString(name), grant.Covers(name), "%q and %q", pattern, name)
		}
		require.True(t, grant.Covers(pattern))
		for _, other := range patterns {
			if !grant.Covers(other) {
				continue
			}
			for _, name := range names {
				require.True(t, grant.Covers(name) || !admin.Grant{Patterns: []string{other}}.Covers(name), "%q lets %q reach %q", pattern, other, name)
			}
		}
	}
}
