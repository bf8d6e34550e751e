package logs

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/cloudwego/kitex/pkg/klog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinesAreJSONWithReadableDurations(t *testing.T) {
	var out bytes.Buffer
	log := New(&out, slog.LevelInfo)
	log.Debug("left out")
	log.Info("waited", "for", 1500*time.Millisecond)
	var line map[string]string
	require.NoError(t, json.Unmarshal(out.Bytes(), &line))
	assert.Equal(t, "1.5s", line["for"])
	assert.Regexp(t, "Z$", line["time"])
}

func TestKitexLinesArriveWithoutWhatTheyQuote(t *testing.T) {
	var out bytes.Buffer
	Install(New(&out, slog.LevelInfo))
	klog.Infof("KITEX: server listen at addr=%s", "here")
	klog.CtxErrorf(t.Context(), "KITEX: failed, remoteAddr=%v, error=%s %s", &net.TCPAddr{IP: net.IPv6loopback, Port: 9}, "private", errors.New("private"))
	var line map[string]string
	require.NoError(t, json.Unmarshal(out.Bytes(), &line))
	assert.Equal(t, "ERROR", line["level"])
	assert.Equal(t, "[::1]:9", line["peer"])
	assert.NotContains(t, out.String(), "private")
}
