package locale

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChoiceWinsOverTheBrowsersLanguage(t *testing.T) {
	catalog, err := Load()
	require.NoError(t, err)
	for _, c := range []struct{ cookie, header, want string }{
		{"", "", English},
		{"", "de-DE,de;q=0.9", English},
		{"", "zh-CN,zh;q=0.9,en;q=0.8", Chinese},
		{"", "zh", Chinese},
		{"", "en-GB,zh;q=0.5", English},
		{English, "zh-CN", English},
		{Chinese, "en-US", Chinese},
		{"<nonsense>", "zh-CN", Chinese},
	} {
		assert.Equal(t, c.want, catalog.Pick(c.cookie, c.header).Tag, "%+v", c)
	}
}

func TestTimesAndNumbersAreWorded(t *testing.T) {
	catalog, err := Load()
	require.NoError(t, err)
	english, chinese, now := catalog.Pick(English), catalog.Pick(Chinese), time.Now()
	assert.Equal(t, "just now", english.Relative(now, now))
	assert.Equal(t, "1 second ago", english.Relative(now.Add(-time.Second), now))
	assert.Equal(t, "in 90 minutes", english.Relative(now.Add(90*time.Minute), now))
	assert.Equal(t, "3 天前", chinese.Relative(now.Add(-80*time.Hour), now))
	for number, want := range map[int64]string{0: "0", 999: "999", 1000: "1,000", -123456: "-123,456", 1234567: "1,234,567"} {
		assert.Equal(t, want, Number(number))
	}
}
