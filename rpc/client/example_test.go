package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// This stages a script, runs four copies of it, prints what they print, and fetches their results.
func Example() {
	run := func(ctx context.Context) error {
		c, err := client.Open("") // the configuration that the plyard command would use
		if err != nil {
			return err
		}
		defer c.Close()

		script, err := c.Stage(ctx, client.LocalFile{Path: "train.py"}, nil)
		if err != nil {
			return err
		}
		id, err := c.Submit(ctx, &plyardv1.Submission{
			Files: []*plyardv1.File{script},
			Master: &plyardv1.Submission_Shell{Shell: &plyardv1.ShellJob{
				Argv:    []string{"python3", "train.py"},
				Tasks:   4,
				Outputs: []string{"model.json"},
			}},
		})
		if err != nil {
			return err
		}
		err = c.Logs(ctx, id, client.LogOptions{Follow: true}, func(chunk client.LogChunk) error {
			_, err := os.Stdout.Write(chunk.Data)
			return err
		})
		if err != nil {
			return err
		}
		app, err := c.Wait(ctx, id)
		if err != nil {
			return err
		}
		if app.GetFinalStatus() != plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED {
			return fmt.Errorf("%s failed: %s", id, app.GetDiagnostics())
		}
		_, err = c.FetchOutputs(ctx, id, "results")
		return err
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// Status works when most of the cluster does not.
func ExampleClient_Status() {
	c, err := client.Open("client.yaml")
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	cluster, err := c.Status(context.Background())
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("quorum:", cluster.HasQuorum)
	for _, replica := range cluster.Replicas {
		if !replica.Healthy {
			fmt.Printf("%s at %s: %v\n", replica.Name, replica.Address, replica.Err)
		}
	}
}

// A mistake in a submission is found before the cluster is called.
func ExampleClient_Submit() {
	authority, err := auth.NewAuthority(time.Now())
	if err != nil {
		log.Fatal(err)
	}
	creds, err := authority.Issue(auth.Identity{Role: auth.RoleUser, Name: "reports"}, time.Now(), time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.New(client.NewConfig([]string{"rm-1.example.com:8032"}, creds))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	job := &plyardv1.Submission{Master: &plyardv1.Submission_Shell{Shell: &plyardv1.ShellJob{Tasks: 4}}}
	_, err = c.Submit(context.Background(), job, client.WithRequestID("nightly-report-7"))
	fmt.Printf("%s: %v\n", status.Code(err), err)
	// Output: InvalidArgument: there is no command to run
}
