package settings

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const (
	variablePrefix = "RMQ"
	configFlag     = "config"
	checkFlag      = "check-ready"
	fileSuffix     = "-file"
)

// sources holds what kong does not read by itself: the YAML file, and secrets in files.
type sources struct {
	flags  map[string]*kong.Flag // of the chosen command, by name
	values map[string]string     // by flag
}

func newSources(ctx *kong.Context) *sources {
	s := &sources{flags: map[string]*kong.Flag{}, values: map[string]string{}}
	for _, flag := range ctx.Flags() {
		s.flags[flag.Name] = flag
	}
	return s
}

// UnknownVariables lists the RMQ_ variables that are set and mean nothing to the chosen command.
// They are no error, because several programs may share one environment.
func UnknownVariables(ctx *kong.Context) (unknown []string) {
	s, known := newSources(ctx), map[string]bool{}
	for name, flag := range s.flags {
		for _, variable := range flag.Envs {
			known[variable] = true
			if s.takesFile(name) {
				known[variable+"_FILE"] = true
			}
		}
	}
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(variable, variablePrefix+"_") && value != "" && !known[variable] {
			unknown = append(unknown, variable)
		}
	}
	return unknown
}

// ignoreEmptyVariables keeps the default where a variable is empty, as Compose and Helm leave unused ones.
func ignoreEmptyVariables(ctx *kong.Context) error {
	for _, flag := range ctx.Flags() {
		flag.Tag.Envs = slices.DeleteFunc(slices.Clone(flag.Envs), func(variable string) bool {
			value, set := os.LookupEnv(variable)
			return set && value == ""
		})
	}
	return nil
}

// addSources runs once kong knows the command and the variables, and so the file's name.
func addSources(ctx *kong.Context, path *kong.Path) error {
	if path != ctx.Path[0] { // kong calls a hook for every part of the command line
		return nil
	}
	s := newSources(ctx)
	if flag := s.flags[configFlag]; flag != nil {
		if name, _ := ctx.FlagValue(flag).(string); name != "" {
			if err := s.readYAML(name); err != nil {
				return err
			}
		}
	}
	// A daemon's health must not depend on a secret's file, which may be gone once it has started.
	check := s.flags[checkFlag]
	onlyChecks := check != nil && ctx.FlagValue(check) != reflect.Zero(check.Target.Type()).Interface()
	for _, flag := range ctx.Flags() {
		if err := s.applyVariables(flag); err != nil && !onlyChecks {
			return err
		}
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if value, ok := s.values[flag.Name]; ok {
			return value, nil
		}
		return nil, nil
	}))
	return nil
}

// applyVariables lets a variable win over the YAML file. Kong would have it the other way round.
func (s *sources) applyVariables(flag *kong.Flag) error {
	for _, variable := range flag.Envs {
		direct := os.Getenv(variable) != ""
		if direct {
			delete(s.values, flag.Name)
		}
		path := os.Getenv(variable + "_FILE")
		if path == "" || !s.takesFile(flag.Name) {
			continue
		}
		if direct {
			return fmt.Errorf("set only one of %s and %[1]s_FILE", variable)
		}
		value, err := readSecretFlag(path, flag.IsSlice())
		if err != nil {
			return fmt.Errorf("%s_FILE: %w", variable, err)
		}
		s.values[flag.Name] = value
	}
	return nil
}

// takesFile tells whether a flag is a Secret whose program has no flag of its own for the file.
func (s *sources) takesFile(name string) bool {
	flag := s.flags[name]
	if flag == nil || s.flags[name+fileSuffix] != nil {
		return false
	}
	t := flag.Target.Type()
	return t == reflect.TypeFor[Secret]() || t == reflect.TypeFor[[]Secret]()
}
