package protocol

import (
	"fmt"
	"io"
	"log/slog"
	"sync"
)

// maxQueuedLogs bounds the logs that wait while a client is busy and reads nothing.
const maxQueuedLogs = 1024

// longestCopied is the largest body that is copied to save a system call.
const longestCopied = 64 << 10

// Outbox writes a session's messages. Logging never blocks, and a reply follows the logs that came
// before it.
type Outbox struct {
	logged chan struct{} // signals that the queue is not empty

	queueMu sync.Mutex
	queue   []Message
	dropped int

	writeMu sync.Mutex
	w       io.Writer
	buffer  []byte
}

// NewOutbox makes an Outbox that writes to w.
func NewOutbox(w io.Writer) *Outbox { return &Outbox{w: w, logged: make(chan struct{}, 1)} }

// Log queues a line.
func (o *Outbox) Log(level slog.Level, text string) {
	o.queueMu.Lock()
	if len(o.queue) < maxQueuedLogs {
		o.queue = append(o.queue, NewLog(level, text))
	} else {
		o.dropped++
	}
	o.queueMu.Unlock()
	select {
	case o.logged <- struct{}{}:
	default:
	}
}

// forwardLogs sends logs as they come, so that a client hears of a stall while it waits.
func (o *Outbox) forwardLogs(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-o.logged:
			_ = o.Send() // The session finds a broken stream itself.
		}
	}
}

// Send writes the queued logs and then replies.
func (o *Outbox) Send(replies ...Message) error {
	o.writeMu.Lock()
	defer o.writeMu.Unlock()
	o.buffer = o.buffer[:0]
	for _, m := range append(o.takeLogs(), replies...) {
		if len(m.Body) <= longestCopied {
			o.buffer = m.AppendTo(o.buffer)
			continue
		}
		if _, err := o.w.Write(m.appendHeader(o.buffer)); err != nil {
			return err
		}
		if _, err := o.w.Write(m.Body); err != nil {
			return err
		}
		o.buffer = o.buffer[:0]
	}
	if len(o.buffer) == 0 {
		return nil
	}
	_, err := o.w.Write(o.buffer)
	return err
}

func (o *Outbox) takeLogs() []Message {
	o.queueMu.Lock()
	defer o.queueMu.Unlock()
	logs := o.queue
	if o.dropped > 0 {
		logs = append(logs, NewLog(slog.LevelWarn, fmt.Sprintf("%d more log messages were dropped", o.dropped)))
	}
	o.queue, o.dropped = nil, 0
	return logs
}
