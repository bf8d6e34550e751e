package version

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLinkerVersionBeatsTheModulesWhichBeatsDev(t *testing.T) {
	build := &debug.BuildInfo{
		Main:     debug.Module{Version: "v0.2.0"},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}},
	}
	assert.Regexp(t, `^v1\.0\.0 \(0123456789ab, go`, describe("v1.0.0", build).String())
	assert.Equal(t, "v0.2.0", describe("", build).Version)
	assert.Regexp(t, `^dev \(go`, describe("", &debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}).String())
}
