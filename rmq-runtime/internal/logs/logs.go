// Package logs sets up the daemons' logs: one JSON object a line.
package logs

import (
	"io"
	"log"
	"log/slog"
	"strings"

	"github.com/cloudwego/kitex/pkg/klog"
)

// New returns a logger that writes durations as text, such as "1.5s", and times in UTC.
func New(out io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{
		Level: level,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			switch attr.Value.Kind() {
			case slog.KindDuration:
				return slog.String(attr.Key, attr.Value.Duration().String())
			case slog.KindTime:
				return slog.Time(attr.Key, attr.Value.Time().UTC())
			default:
				return attr
			}
		},
	}))
}

// Install makes logger the one that slog, log and Kitex write to. These are process-wide, so only
// a main function calls it, before anything else runs.
func Install(logger *slog.Logger) {
	slog.SetDefault(logger)
	log.SetOutput(standardLog{logger})
	klog.SetLogger(kitexLogger{logger.With("part", "kitex")})
}

// standardLog takes the lines of package log.
type standardLog struct{ logger *slog.Logger }

// Write leaves out what net/http quotes of bytes that follow a reply. A receiver may have echoed its secret headers there.
func (s standardLog) Write(line []byte) (int, error) {
	text := strings.TrimSuffix(string(line), "\n")
	if strings.HasPrefix(text, "Unsolicited response") {
		text = "an HTTP server sent more than its reply, and its connection was closed"
	}
	s.logger.Info(text)
	return len(line), nil
}
