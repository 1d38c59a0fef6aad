// Package progress draws a progress bar on a terminal, below whatever else is written there.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const (
	interval  = 100 * time.Millisecond
	barWidth  = 24
	eraseLine = "\r\x1b[K"
)

// Bar is a writer that keeps one line of progress under its output. Where that is no terminal, it
// only passes writes on. It is safe for concurrent use.
type Bar struct {
	out      io.Writer
	terminal *os.File

	mu    sync.Mutex
	line  string
	drawn time.Time
}

// State is how far an epoch has come.
type State struct {
	Epoch          int64
	Batch, Batches int64 // Batches is 0 where it is not known
	// Done and Samples count what came in Elapsed, which after a resume is not the whole epoch.
	Done, Samples int64
	Elapsed       time.Duration
}

// New returns a Bar that writes to out.
func New(out io.Writer) *Bar {
	b := &Bar{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		b.terminal = file
	}
	return b
}

// Write puts whole lines above the bar.
func (b *Bar) Write(lines []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.line != "" {
		fmt.Fprint(b.out, eraseLine)
		defer fmt.Fprint(b.out, b.line)
	}
	return b.out.Write(lines)
}

// Update redraws the bar, unless it has just been drawn.
func (b *Bar) Update(s State) {
	if b.terminal == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.drawn) < interval {
		return
	}
	b.line, b.drawn = s.String(), time.Now()
	// A line that wrapped could not be erased.
	if columns, _, err := term.GetSize(int(b.terminal.Fd())); err == nil && columns > 0 {
		b.line = b.line[:min(len(b.line), columns-1)]
	}
	fmt.Fprint(b.out, eraseLine+b.line)
}

// Clear erases the bar until the next Update.
func (b *Bar) Clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.line != "" {
		b.line = ""
		fmt.Fprint(b.out, eraseLine)
	}
}

func (s State) String() string {
	rate := humanize.Comma(int64(float64(s.Samples) / max(s.Elapsed.Seconds(), 1e-6)))
	if s.Batches <= 0 {
		return fmt.Sprintf("epoch %d  %d batches  %s samples/s", s.Epoch, s.Batch, rate)
	}
	filled := int(min(s.Batch, s.Batches) * barWidth / s.Batches)
	left := s.Elapsed / time.Duration(max(s.Done, 1)) * time.Duration(max(s.Batches-s.Batch, 0))
	return fmt.Sprintf("epoch %d [%-*s] %d/%d  %s samples/s  %s left",
		s.Epoch, barWidth, strings.Repeat("#", filled), s.Batch, s.Batches, rate, left.Round(time.Second))
}
