package config

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Path is absolute once read. In the file it starts at the file's folder.
type Path string

// Size is a number of bytes, written as 512MiB or 4GiB.
type Size int64

// Count is a positive integer.
type Count int

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

func (p *Path) read(d *decoder, n *yaml.Node) error {
	if n.Kind != yaml.ScalarNode || n.Value == "" {
		return errors.New("must be a path")
	}
	*p = d.locate(n.Value)
	return nil
}

func (s *Size) read(_ *decoder, n *yaml.Node) error {
	size, err := humanize.ParseBytes(n.Value)
	if err != nil || size > 1<<60 {
		return fmt.Errorf("must be a size such as 512MiB or 4GiB, not %q", n.Value)
	}
	*s = Size(size)
	return nil
}

func (c *Count) read(_ *decoder, n *yaml.Node) error {
	const largest = 1_000_000
	count, err := strconv.Atoi(n.Value)
	if err != nil || count < 1 || count > largest {
		return fmt.Errorf("must be an integer from 1 to %d, not %q", largest, n.Value)
	}
	*c = Count(count)
	return nil
}
