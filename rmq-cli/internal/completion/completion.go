// Package completion completes commands and flags in bash, zsh and fish. The shell runs rmq itself
// at each Tab, with the line so far in COMP_LINE, so the script never goes out of date.
package completion

import (
	"fmt"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

var scripts = map[string]string{
	"bash": "complete -o default -C rmq rmq",
	"zsh":  "(( $+functions[compdef] )) || { autoload -U compinit && compinit }\nautoload -U bashcompinit && bashcompinit\ncomplete -C rmq rmq",
	"fish": `complete --command rmq --no-files --arguments '(COMP_LINE=(commandline --current-process --cut-at-cursor) rmq)'`,
}

// Command is rmq completion.
type Command struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Help adds to the command's --help.
func (Command) Help() string {
	return `Add a line to the shell's start-up file:

  eval "$(rmq completion bash)"    # ~/.bashrc
  eval "$(rmq completion zsh)"     # ~/.zshrc
  rmq completion fish | source     # ~/.config/fish/config.fish`
}

// Run prints the script.
func (c Command) Run(ctx *kong.Context) error {
	_, err := fmt.Fprintln(ctx.Stdout, scripts[c.Shell])
	return err
}

// Answer makes the program print the candidates and exit, when a shell runs it for them.
func Answer() kong.Option {
	return kong.PostBuild(func(parser *kong.Kong) error {
		kongplete.Complete(parser)
		return nil
	})
}
