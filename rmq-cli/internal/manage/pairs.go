package manage

import (
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// pairs is a flag that is repeated for each NAME=VALUE. Unlike a plain map, it never drops a value because its name comes again.
type pairs map[string]string

// Decode implements kong.MapperValue.
func (p *pairs) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("NAME=VALUE", &text); err != nil {
		return err
	}
	name, value, found := strings.Cut(text, "=")
	if !found {
		return errors.New("must be NAME=VALUE")
	}
	if earlier, twice := (*p)[name]; twice && earlier != value {
		return fmt.Errorf("gives %q two values, but it can have only one", name)
	}
	if *p == nil {
		*p = pairs{}
	}
	(*p)[name] = value
	return nil
}
