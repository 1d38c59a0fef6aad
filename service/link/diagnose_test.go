package link

import "testing"

func TestAServerThatHangsUpGetsOneAdvice(t *testing.T) {
	const write = "write tcp 127.0.0.1:51804->127.0.0.1:40813: write: broken pipe"
	want, _ := Diagnose(`connection error: desc = "error reading server preface: connection reset by peer"`)
	for _, message := range []string{write, `connection error: desc = "transport: failed to write client preface: ` + write + `"`} {
		if got, _ := Diagnose(message); got != want {
			t.Errorf("%s: %q, not %q", message, got, want)
		}
	}
}
