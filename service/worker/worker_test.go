package worker

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/link"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAWorkerServesOtherUsersOnlyWithAToken(t *testing.T) {
	greet := func(user int, token string) error {
		store := must(bundle.OpenStore(t.TempDir(), bundle.Limits{}))
		worker := must(NewWorker(WorkerConfig{Store: store, Shared: core.NewShared(core.Quota{}), Token: token}))
		worker.user = user
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() { _ = worker.Serve(t.Context(), listener) }()
		conn := must(link.Client{Token: token}.Dial(listener.Addr().String()))
		defer conn.Close()
		stream := must(conn.Open(t.Context(), "/"+service+"/Open"))
		_ = stream.SendJSON(hello{version: ownVersion}) // The reply says why it failed.
		return stream.ReceiveJSON(new(capabilities))
	}
	me, other := os.Geteuid(), os.Geteuid()+1
	if err := greet(other, ""); err == nil || !strings.Contains(err.Error(), TokenVariable) {
		t.Errorf("another user's loader gets %v", err)
	}
	for user, token := range map[int]string{me: "", other: "shared"} {
		if err := greet(user, token); err != nil {
			t.Error(err)
		}
	}
}
