package main

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-cli/internal/manage"
	cms "github.com/reliable-message/rmq/rmq-cms"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	schedule "github.com/reliable-message/rmq/rmq-schedule"
)

// A flag counts as a duration if it takes 168h and refuses a word. One that is a string must say so in its placeholder.
func TestEveryDurationFlagOfEveryBinaryTakesDays(t *testing.T) {
	var grammar struct {
		Commands commands          `embed:""` // with rmq-service's settings, in serve
		Schedule schedule.Settings `cmd:""`
		CMS      cms.Settings      `cmd:""`
	}
	line, err := settings.Parse(&grammar, []string{"version"}, manage.HelpVariables())
	require.NoError(t, err)
	var found []string
	placeholder := regexp.MustCompile(`^(DURATION|WAIT|AGE)$`)
	require.NoError(t, kong.Visit(line.Model, func(node kong.Visitable, next kong.Next) error {
		flag, isFlag := node.(*kong.Flag)
		if !isFlag {
			return next(nil)
		}
		read := func(text string) (reflect.Value, error) {
			target, scanner := reflect.New(flag.Target.Type()).Elem(), kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: text})
			if target.Kind() == reflect.Pointer {
				target.Set(reflect.New(target.Type().Elem()))
			}
			return target, flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scanner}, target)
		}
		hours, hoursErr := read("168h")
		if _, wordErr := read("soon"); (hoursErr == nil && wordErr != nil) || placeholder.MatchString(flag.PlaceHolder) {
			found = append(found, flag.Name)
			days, err := read("6d24h")
			assert.NoError(t, err, flag.Name)
			assert.Equal(t, hours.Interface(), days.Interface(), flag.Name)
		}
		return nil
	}))
	assert.Subset(t, found, []string{"tick", "poll-every", "timeout", "lease", "delay", "resend", "retention", "expires", "from"})
}
