package service

import (
	"fmt"
	"io"
	"log/slog"
	"sync"
)

// maxQueuedLogs bounds the logs that wait while a client is busy and reads nothing.
const maxQueuedLogs = 1024

// outbox writes a session's messages. Logging never blocks, and a reply follows the logs that came
// before it.
type outbox struct {
	logged chan struct{} // signals that the queue is not empty

	queueMu sync.Mutex
	queue   []message
	dropped int

	writeMu sync.Mutex
	w       io.Writer
	buffer  []byte
}

func newOutbox(w io.Writer) *outbox { return &outbox{w: w, logged: make(chan struct{}, 1)} }

func (o *outbox) log(level slog.Level, text string) {
	o.queueMu.Lock()
	if len(o.queue) < maxQueuedLogs {
		o.queue = append(o.queue, logMessage(level, text))
	} else {
		o.dropped++
	}
	o.queueMu.Unlock()
	select {
	case o.logged <- struct{}{}:
	default:
	}
}

func logMessage(level slog.Level, text string) message {
	// Debug, info, warning and error are -4, 0, 4 and 8 here, and 10, 20, 30 and 40 in Python.
	m, _ := jsonMessage(kindLog, map[string]any{"level": max(1, 20+int(level)*10/4), "message": text})
	return m
}

// forwardLogs sends logs as they come, so that a client hears of a stall while it waits.
func (o *outbox) forwardLogs(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-o.logged:
			_ = o.send() // The session finds a broken stream itself.
		}
	}
}

// send writes the queued logs and then replies.
func (o *outbox) send(replies ...message) error {
	o.writeMu.Lock()
	defer o.writeMu.Unlock()
	o.buffer = o.buffer[:0]
	for _, m := range append(o.takeLogs(), replies...) {
		o.buffer = m.appendTo(o.buffer)
	}
	if len(o.buffer) == 0 {
		return nil
	}
	_, err := o.w.Write(o.buffer)
	return err
}

func (o *outbox) takeLogs() []message {
	o.queueMu.Lock()
	defer o.queueMu.Unlock()
	logs := o.queue
	if o.dropped > 0 {
		logs = append(logs, logMessage(slog.LevelWarn, fmt.Sprintf("%d more log messages were dropped", o.dropped)))
	}
	o.queue, o.dropped = nil, 0
	return logs
}
