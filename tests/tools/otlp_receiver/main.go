// The OpenTelemetry collector's OTLP receiver, alone. It listens for HTTP on the address that it is
// given, and prints each request for profiles as a line of the collector's own JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Merging, as the collector does to batch requests, follows and checks every index.
func show(_ context.Context, received pprofile.Profiles) error {
	merged := pprofile.NewProfiles()
	if err := received.MergeTo(merged); err != nil {
		return err
	}
	line, err := (&pprofile.JSONMarshaler{}).MarshalProfiles(merged)
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}

func main() {
	type table = map[string]any
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	settings := table{"protocols": table{"http": table{"endpoint": os.Args[1]}}}
	check(confmap.NewFromStringMap(settings).Unmarshal(config))

	ended, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	consumer, err := xconsumer.NewProfiles(show)
	check(err)
	receiver, err := factory.(xreceiver.Factory).CreateProfiles(
		ended, receivertest.NewNopSettings(factory.Type()), config, consumer)
	check(err)
	check(receiver.Start(ended, componenttest.NewNopHost()))
	<-ended.Done()
	check(receiver.Shutdown(context.Background()))
}
