package subprocess_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/core/record"
	cedar "github.com/cedar-engine/cedar-engine/sdk/go"
)

// serveGuest makes the test binary a plugin. Its operators misbehave as a sample's text tells them.
func serveGuest() {
	if os.Getenv("GUEST_PRINTS") != "" {
		fmt.Print("1|2|3|4 loading\n", strings.Repeat("x", 200<<10), "\nno line break")
	}
	if gate := os.Getenv("GUEST_GATE"); gate != "" {
		waitAtGate(gate)
	}
	cedar.New(
		cedar.Map("obey", obey, cedar.Options{}),
		cedar.Map("stamp", stamp, cedar.Options{}),
		cedar.Map("grow", grow, cedar.Options{}),
		cedar.Map("rename", rename, cedar.Options{}),
		cedar.Filter("not_b", func(text *string, _ *cedar.NoParams, _ *cedar.Rand) (bool, error) {
			return !strings.HasPrefix(*text, "b"), nil
		}, cedar.Options{}),
		cedar.FlatMap("words", func(text *string, _ *cedar.NoParams, _ *cedar.Rand) ([]string, error) {
			return strings.Fields(*text), nil
		}, cedar.Options{}),
		cedar.Source("squares", "", func(p *squares) (cedar.Dataset, error) { return p, nil }),
	).Serve()
}

// waitAtGate leaves this process's id in a folder, and waits for as long as `closed` is there.
func waitAtGate(dir string) {
	_ = os.WriteFile(dir+"/"+strconv.Itoa(os.Getpid()), nil, 0o600)
	for {
		if _, err := os.Stat(dir + "/closed"); err != nil {
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func obey(text *string, _ *cedar.NoParams, _ *cedar.Rand) error {
	switch order, argument, _ := strings.Cut(*text, " "); order {
	case "pid":
		*text = strconv.Itoa(os.Getpid())
	case "env":
		*text = os.Getenv(argument)
	case "gate":
		waitAtGate(argument)
		*text = strconv.Itoa(os.Getpid())
	case "error":
		return errors.New("no good")
	case "panic":
		_ = argument[7]
	case "exit":
		fmt.Println("goodbye")
		os.Exit(3)
	case "kill", "stop":
		_ = syscall.Kill(os.Getpid(), map[string]syscall.Signal{"kill": syscall.SIGKILL, "stop": syscall.SIGSTOP}[order])
		time.Sleep(time.Hour)
	case "hang":
		time.Sleep(time.Hour)
	case "spawn":
		child := exec.Command("sleep", "600")
		err := child.Start()
		*text = fmt.Sprint(os.Getpid(), child.Process.Pid)
		return err
	case "flood":
		fmt.Println(strings.Repeat("y", 4<<20))
		fmt.Fprint(os.Stderr, strings.Repeat("a line\n", 200_000))
	}
	return nil
}

func stamp(text *string, _ *cedar.NoParams, rng *cedar.Rand) error {
	*text += fmt.Sprint(" ", rng.Uint64())
	return nil
}

func grow(image *cedar.Image, p *struct{ Side int }, _ *cedar.Rand) error {
	first := image.Pix[0]
	*image = cedar.NewImage(p.Side, p.Side, 3)
	image.FillRect(0, 0, p.Side, p.Side, first)
	return nil
}

func rename(s *cedar.Sample, _ *cedar.NoParams, _ *cedar.Rand) error {
	s.Set("was", *s.Get("label"))
	s.Set("name", record.NewString(s.Key))
	s.Delete("label")
	return nil
}

type squares struct{ Count int }

func (s *squares) Len() int          { return s.Count }
func (s *squares) Classes() []string { return []string{"even", "odd"} }

func (s *squares) Get(index int, rng *cedar.Rand) (sample cedar.Sample, err error) {
	sample.Set("square", record.NewScalar(int64(index*index)))
	sample.Set("noise", record.NewScalar(rng.Uint64()))
	if index == 3 {
		err = errors.New("three is missing")
	}
	return sample, err
}
