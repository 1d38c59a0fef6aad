package subprocess

import (
	"bytes"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"
)

const (
	longestLine    = 2 << 10 // the rest of a line is dropped
	lastWordsSize  = 4 << 10
	linesPerSecond = 100
	// holdTime keeps lines from the log for long enough that those of a crash show only in its error.
	holdTime = 500 * time.Millisecond
)

var handshakeLine = regexp.MustCompile(`^1\|(\d+)\|unix\|[^|]+\|grpc(\|.*)?$`)

// output takes all that a process prints and holds it up only for an echo. It picks out the handshake, logs
// other lines up to a rate, and keeps the end for error messages.
type output struct {
	log       *slog.Logger
	limit     *lineLimit
	handshake *io.PipeWriter // nil if the process gives none
	// echo, if set, gets the output at once and as it is, in place of the log.
	echo io.Writer

	mu      sync.Mutex
	version string // from the handshake
	line    []byte
	tail    []byte
	held    []string // not yet logged
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.echo != nil {
		_, _ = o.echo.Write(data) // A closed terminal must not fail a sample.
	}
	for piece := range bytes.Lines(data) {
		o.line = append(o.line, piece[:min(len(piece), longestLine-len(o.line))]...)
		if piece[len(piece)-1] == '\n' {
			o.endLine()
		}
	}
	return len(data), nil
}

func (o *output) endLine() {
	line := bytes.TrimRight(o.line, "\r\n")
	o.line = o.line[:0]
	if len(line) == 0 {
		return
	}
	if o.version == "" && o.echo == nil {
		if match := handshakeLine.FindSubmatch(line); match != nil {
			o.version = string(match[1])
			_, _ = o.handshake.Write(append(line, '\n'))
			return
		}
	}
	if len(o.tail) > 2*lastWordsSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-lastWordsSize:]...)
	}
	o.tail = append(append(o.tail, line...), '\n')
	if o.echo != nil {
		return
	}
	switch count := o.limit.count(); {
	case count <= linesPerSecond:
		if o.held = append(o.held, string(line)); len(o.held) == 1 {
			time.AfterFunc(holdTime, o.flush)
		}
	case count == linesPerSecond+1:
		o.log.Warn("the plugin prints too fast, so lines are left out", "limit_per_second", linesPerSecond)
	}
}

func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	logLines(o.log, o.held)
	o.held = nil
}

// logLines warns, since at a lower level people would not see what they print to debug.
func logLines(log *slog.Logger, lines []string) {
	for _, line := range lines {
		log.Warn(line)
	}
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.endLine()
	if o.handshake != nil {
		_ = o.handshake.Close()
	}
}

func (o *output) announced() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.version
}

// lastWords is the end of the output, worded to follow an error's text. Those of its lines that the log
// has not had are now the caller's to show.
func (o *output) lastWords() (text string, unlogged []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if text = string(o.tail); len(text) > lastWordsSize {
		_, text, _ = strings.Cut(text[len(text)-lastWordsSize:], "\n")
	}
	first := len(o.held)
	for first > 0 && strings.Contains(text, o.held[first-1]) {
		first--
	}
	o.held, unlogged = o.held[:first:first], o.held[first:]
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	return "\nits last output:\n" + strings.ToValidUTF8(text, "?"), unlogged
}

// lineLimit counts the lines that all of a plugin's processes print in each second.
type lineLimit struct {
	mu    sync.Mutex
	since time.Time
	lines int
}

func (l *lineLimit) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > time.Second {
		l.since, l.lines = time.Now(), 0
	}
	l.lines++
	return l.lines
}
