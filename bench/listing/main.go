// Command listing measures the time and the memory that image_folder takes to list a million files.
// It keeps the files under build/bench, as links to a few empty ones.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
)

func main() {
	files := flag.Int("files", 1_000_000, "how many files to list")
	folder := flag.String("folder", "", "only list this folder")
	into := flag.String("create", "", "only create this folder, with 1,000 classes, if it is missing")
	flag.Parse()
	if *into != "" {
		check(create(*into, *files, 1000))
		return
	}
	if *folder != "" {
		check(list(*folder))
		return
	}
	for _, classes := range []int{1000, 1} {
		check(measure(*files, classes))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func list(folder string) error {
	var catalog op.Catalog
	if err := catalog.Add("", source.Provider()); err != nil {
		return err
	}
	images, _ := catalog.Source("image_folder")
	params, err := op.NewParams(images.Spec.Params, map[string]any{"path": folder})
	if err != nil {
		return err
	}
	_, err = images.Open(context.Background(), params, op.Env{})
	return err
}

// measure lists in a process of its own, whose peak memory is then the listing's.
func measure(files, classes int) error {
	folder := filepath.Join("build", "bench", fmt.Sprintf("listing-%d-%d", files, classes))
	if err := create(folder, files, classes); err != nil {
		return err
	}
	child := exec.Command(os.Args[0], "-folder", folder)
	child.Stderr = os.Stderr
	start := time.Now()
	if err := child.Run(); err != nil {
		return err
	}
	state := child.ProcessState
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	fmt.Printf("%d files in %d folder(s): %.2f s, %.2f CPU s, peak %.0f MB\n",
		files, classes, time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peak/1e6)
	return nil
}

func create(folder string, files, classes int) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	const linksPerFile = 10_000 // File systems limit them.
	partial, original := folder+".partial", ""
	err := os.RemoveAll(partial)
	for i := 0; i < files && err == nil; i++ {
		class := fmt.Sprintf("n%08d", i*classes/files)
		name := filepath.Join(partial, class, fmt.Sprintf("%s_%d.JPEG", class, i))
		if i%linksPerFile != 0 && filepath.Dir(name) == filepath.Dir(original) {
			err = os.Link(original, name)
		} else if err = os.MkdirAll(filepath.Dir(name), 0o777); err == nil {
			original, err = name, os.WriteFile(name, nil, 0o666)
		}
	}
	if err != nil {
		return err
	}
	return os.Rename(partial, folder)
}
