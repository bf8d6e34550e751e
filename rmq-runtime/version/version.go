// Package version says which build of RMQ is running.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker: -X github.com/reliable-message/rmq/rmq-runtime/version.release=v1.2.3
var release string

// Info describes a build.
type Info struct {
	Version string `json:"version"`
	// Commit is empty when the binary was not built in a checkout.
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get returns the version that the linker was given, or else the one that Go recorded.
func Get() Info {
	build, _ := debug.ReadBuildInfo()
	return describe(release, cmp.Or(build, &debug.BuildInfo{}))
}

func describe(release string, build *debug.BuildInfo) Info {
	info := Info{Version: cmp.Or(release, build.Main.Version), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info.Version == "" || info.Version == "(devel)" {
		info.Version = "dev"
	}
	for _, setting := range build.Settings {
		if setting.Key == "vcs.revision" {
			info.Commit = fmt.Sprintf("%.12s", setting.Value)
		}
	}
	return info
}

// String gives a line such as "v1.2.3 (0123456789ab, go1.26.0, linux/amd64)".
func (i Info) String() string {
	if i.Commit == "" {
		return fmt.Sprintf("%s (%s, %s)", i.Version, i.Go, i.Platform)
	}
	return fmt.Sprintf("%s (%s, %s, %s)", i.Version, i.Commit, i.Go, i.Platform)
}
