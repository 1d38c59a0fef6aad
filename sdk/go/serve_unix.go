//go:build unix

package cedar

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// assets holds the paths that the engine gave, before any step is set up.
var assets map[string]string

// Asset returns the content of a file that the pipeline document lists under the plugin's `assets`.
func Asset(name string) ([]byte, error) {
	path, ok := assets[name]
	if !ok {
		return nil, missingAsset(name)
	}
	return os.ReadFile(path)
}

func export(*Plugin) {}

// Serve answers the engine until it goes away. It is all that main does.
func (p *Plugin) Serve() {
	if os.Getenv(pluginrpc.CookieKey) != pluginrpc.CookieValue {
		fmt.Fprintf(os.Stderr, "This is a cedar-engine plugin. Name it in a pipeline:\n  plugins:\n    NAME: {command: [%s]}\n", os.Args[0])
		os.Exit(2)
	}
	syscall.CloseOnExec(pluginrpc.MemoryFD)
	s := &server{Plugin: p, steps: map[int]boundStep{}, memory: pluginrpc.Memory{File: os.NewFile(pluginrpc.MemoryFD, "shared memory")}}
	stdout, stderr := os.Stdout, os.Stderr
	fmt.Println() // The handshake needs a line of its own.
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: pluginrpc.Handshake,
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(pluginrpc.MaxMessage))...)
		},
		Plugins: pluginrpc.Plugins(func(session pluginrpc.Session) error {
			// go-plugin forwards output over gRPC, which would lose the last words before a crash.
			os.Stdout, os.Stderr = stdout, stderr
			s.serve(session)
			os.Exit(0)
			return nil
		}),
	})
}

type server struct {
	*Plugin
	steps  map[int]boundStep
	memory pluginrpc.Memory
}

func (s *server) serve(session pluginrpc.Session) {
	for {
		data, err := session.Receive()
		if err != nil {
			return
		}
		response, err := s.answer(data)
		if err != nil {
			response = pluginrpc.Response{Error: err.Error()}
		}
		if session.Send(response) != nil {
			return
		}
	}
}

func (s *server) answer(data []byte) (response pluginrpc.Response, err error) {
	var request pluginrpc.Request
	switch err = json.Unmarshal(data, &request); {
	case err != nil:
	case request.Describe != nil:
		assets = request.Describe.Assets
		response.Description, err = s.describe()
	case request.Setup != nil:
		response.Dataset, err = s.setUp(request.Setup)
	case request.Run != nil:
		return s.run(request.Run)
	default:
		err = errors.New("the plugin does not know this request")
	}
	return response, err
}

func (s *server) describe() (*pluginrpc.Description, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	hash.Write(program)
	fmt.Fprintf(hash, "%q", os.Args[1:])
	description := new(pluginrpc.Description)
	for _, o := range s.operators {
		o.spec.Keypoints, o.spec.Structs = true, true
		description.Operators = append(description.Operators, pluginrpc.Operator{Spec: o.spec, Code: hex.EncodeToString(hash.Sum(nil))})
	}
	return description, nil
}

func (s *server) setUp(setup *pluginrpc.Setup) (*pluginrpc.Dataset, error) {
	i := slices.IndexFunc(s.operators, func(o Operator) bool { return o.spec.Name == setup.Operator })
	if i < 0 {
		return nil, op.Unknown("operator", setup.Operator, nil)
	}
	o := s.operators[i]
	step, err := o.newStep(setup.Params, setup.Salt)
	if err != nil {
		return nil, err
	}
	s.steps[setup.Step] = boundStep{step, o.spec, op.Config{Field: setup.Field, Fields: setup.Fields}}
	return step.dataset, nil
}
