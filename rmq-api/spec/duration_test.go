package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

func TestDurationsAreReadInDaysAndWrittenAsEarlierReleasesReadThem(t *testing.T) {
	for text, want := range map[string]string{"7d": "168h", "1d12h": "36h", "1.5d": "36h", "2w1m": "336h1m", "-1d": "-24h", "1.5s": "1.5s", "0": "0s"} {
		var d spec.Duration
		require.NoError(t, d.UnmarshalText([]byte(text)))
		assert.Equal(t, want, d.String())
	}
	for _, text := range []string{"", "7", "d", "7 d", "7days", "1y", "106752d", "106751d24h"} {
		assert.ErrorContains(t, new(spec.Duration).UnmarshalText([]byte(text)), spec.DurationForm, text)
	}
}
