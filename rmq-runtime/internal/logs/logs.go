// Package logs sets up the daemons' logs: one JSON object a line.
package logs

import (
	"io"
	"log/slog"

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
	klog.SetLogger(kitexLogger{logger.With("part", "kitex")})
}
