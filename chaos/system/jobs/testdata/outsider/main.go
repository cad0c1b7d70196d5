// Command outsider is built as a module of its own. It stages a file, has a task print it, waits and
// reads the log.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func main() {
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	c, err := client.Open("")
	if err != nil {
		return err
	}
	defer c.Close()
	file, err := c.Stage(ctx, client.LocalFile{Path: path}, nil)
	if err != nil {
		return err
	}
	id, err := c.Submit(ctx, &plyardv1.Submission{
		Files:  []*plyardv1.File{file},
		Master: &plyardv1.Submission_Shell{Shell: &plyardv1.ShellJob{Argv: []string{"cat", file.GetName()}}},
	})
	if err != nil {
		return err
	}
	app, err := c.Wait(ctx, id)
	if err != nil {
		return err
	}
	fmt.Println(app.GetFinalStatus())
	return c.Logs(ctx, id, client.LogOptions{}, func(chunk client.LogChunk) error {
		_, err := os.Stdout.Write(chunk.Data)
		return err
	})
}
