package tenant

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
	"github.com/cedar-engine/cedar-engine/service/confine"
)

// A tenant's process can start no program, so the parent starts its FFmpeg helpers. Each is confined more closely than
// the tenant, since it gets all its data from that, and counts against the tenant's quotas. One line serves one helper.
// At a byte on that line, or at its end, the parent kills the helper, and answers with how it had ended.

// library is the child's answer to ffmpeg.Find.
func (s setup) library() (ffmpeg.Library, error) {
	if s.FFmpeg.Path == "" {
		return s.FFmpeg, errors.New("this needs FFmpeg, which the server lacks; its operator can run `cedar-engine doctor` to see how to install it")
	}
	return s.FFmpeg, nil
}

// launchDecoder is the child's ffmpeg.Launcher.
func (p *parent) launchDecoder(ctx context.Context, _ ffmpeg.Library) (ffmpeg.Ends, func() syscall.WaitStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	name := rand.Text()
	var line net.Conn
	files, err := p.awaitFiles(ctx, name, func() (err error) {
		line, err = p.takeOver(ctx, routeDecoder, name)
		return err
	})
	if err == nil && len(files) < 2 {
		err = errors.Join(errors.New("this process has too many open files"), files[0].Close())
	}
	if err != nil {
		if line != nil {
			line.Close()
		}
		return ffmpeg.Ends{}, nil, err
	}
	return ffmpeg.Ends{EngineSocket: files[0], Memory: files[1]}, func() (status syscall.WaitStatus) {
		defer line.Close()
		// Without an answer, the cause is unknown.
		_ = line.SetDeadline(time.Now().Add(patience))
		_, _ = line.Write([]byte{0})
		_, _ = fmt.Fscan(line, &status)
		return status
	}, nil
}

// decoderStart is what a helper needs to confine itself.
type decoderStart struct {
	Policy      confine.Policy
	Environment []string
}

func confineDecoder() error {
	var start decoderStart
	if err := json.Unmarshal([]byte(os.Args[2]), &start); err != nil {
		return err
	}
	return confine.Exec(start.Policy, []string{ffmpeg.ProgramName}, start.Environment, 3+len(ffmpeg.Ends{}.Inherited()))
}

// decoder runs one helper, for as long as its line is open.
func (b *broker) decoder(w http.ResponseWriter, r *http.Request) {
	// The kernel kills the helper when this thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ends, helper, err := b.startDecoder()
	if err != nil {
		ends.Close()
		// The cause may name the server's own files.
		b.spec.Log.Error("a decoder failed to start", "error", err)
		fail(w, errors.New("the server could not start a decoder; its log says why"))
		return
	}
	defer ends.Close()
	line, err := switchProtocols(w)
	if err == nil {
		defer line.Close()
		err = b.control.send(controlMessage{controlFiles, r.Header.Get(targetHeader)}, ends.EngineSocket, ends.Memory)
	}
	// Each side must see it when the other closes its socket.
	ends.Close()
	if err == nil {
		_, err = line.Read(make([]byte, 1))
	}
	_ = helper.Kill() // It fails only for one that has ended.
	if state, waitErr := helper.Wait(); err == nil && waitErr == nil {
		fmt.Fprintln(line, state.Sys())
	}
}

func (b *broker) startDecoder() (ends ffmpeg.Ends, helper *os.Process, err error) {
	library, err := ffmpeg.Find()
	if err == nil {
		ends, err = ffmpeg.NewEnds()
	}
	if err != nil {
		return ends, nil, err
	}
	policy := confine.Policy{Read: append(library.Folders(), confine.LibraryFolders()...), Lenient: b.spec.Lenient}
	start, _ := json.Marshal(decoderStart{policy, library.Environment()}) // These are plain values.
	cmd := command()
	cmd.Args, cmd.Dir, cmd.ExtraFiles = []string{programName, stageDecoder, string(start)}, "/", ends.Inherited()
	cmd.Env = []string{"LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	if err := cmd.Start(); err != nil {
		return ends, nil, err
	}
	if b.spec.Joined != nil {
		if err := b.spec.Joined(cmd.Process.Pid); err != nil {
			return ends, nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
		}
	}
	return ends, cmd.Process, nil
}
