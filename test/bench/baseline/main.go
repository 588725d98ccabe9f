//go:build bench

// Command baseline is what the watcher is compared with: client-go with its default settings, using protobuf.
//
//	baseline watch KUBECONFIG VERSION  decodes and discards pods, and prints "done" at a pod in the namespace "end"
//	baseline informer KUBECONFIG       holds all pods, and prints "done" when it has synced
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	mode := os.Args[1]
	kubeconfig := os.Args[2]

	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	config.ContentType = runtime.ContentTypeProtobuf
	client := kubernetes.NewForConfigOrDie(config)

	if mode == "informer" {
		runInformer(client)
	} else {
		runWatch(client, os.Args[3])
	}
}

// runInformer never returns, so that the benchmark can read the process's memory after the sync.
func runInformer(client *kubernetes.Clientset) {
	factory := informers.NewSharedInformerFactory(client, 0)
	pods := factory.Core().V1().Pods().Informer()
	factory.Start(nil)

	<-pods.HasSyncedChecker().Done() // WaitForCacheSync would add up to 100 ms of polling.
	fmt.Println("done")
	select {}
}

func runWatch(client *kubernetes.Clientset, fromVersion string) {
	watch, err := client.CoreV1().Pods("").Watch(context.Background(), metav1.ListOptions{ResourceVersion: fromVersion})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println("watching")
	for change := range watch.ResultChan() {
		if change.Object.(*corev1.Pod).Namespace == "end" {
			fmt.Println("done")
		}
	}
}
