package wire_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
)

func TestOnlyTheEndsOfOneApplicationTalk(t *testing.T) {
	config := func(secret string) *tls.Config {
		c, err := wire.TLS(secret)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	master := httptest.NewUnstartedServer(http.NotFoundHandler())
	master.TLS, master.Config.ErrorLog = config("ours"), log.New(io.Discard, "", 0)
	master.StartTLS()
	defer master.Close()

	withoutKey, withOtherKey := config("ours"), config("ours")
	withoutKey.Certificates, withOtherKey.Certificates = nil, config("theirs").Certificates
	for name, worker := range map[string]*tls.Config{"ours": config("ours"), "theirs": config("theirs"), "no key": withoutKey, "another key": withOtherKey} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: worker, DisableKeepAlives: true}}
		response, err := client.Get(master.URL)
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != (name == "ours") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
