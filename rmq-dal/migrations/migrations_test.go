package migrations

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReleasedMigrationsNeverChange(t *testing.T) {
	for name, sum := range map[string]string{
		"postgres/0.sql": "55da536f9bac9e4a991124551e5aae5dd10a4a103242bd731cbba393d2644318",
		"postgres/1.sql": "c243478ef9176bd9cbffaeac523266e4131d1db1d9ead4b1744a084696a110e3",
		"mysql/0.sql":    "e23f5d2cf9a5aa5aa17aef17aed2a430867233356cf920460865cd39abc6768d",
		"mysql/1.sql":    "9395876bd84956c67299543e1d9952d084f315d704909329ee9388986a3d531e",
		"sqlite/0.sql":   "55da536f9bac9e4a991124551e5aae5dd10a4a103242bd731cbba393d2644318",
		"sqlite/1.sql":   "b8ab6a6e9f747992dd4c629b6d0412421feb343ae87bf978a6f9875665d7a2b5",
	} {
		text, err := files.ReadFile(name)
		require.NoError(t, err)
		require.Equal(t, sum, fmt.Sprintf("%x", sha256.Sum256(text)), "%s is released: add a migration in place of editing it", name)
	}
}
