package kubeapi

import (
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

var (
	// Scheme has the Go types of the API groups in a [Client].
	Scheme = newScheme()
	// Codecs encodes and decodes those types.
	Codecs = serializer.NewCodecFactory(Scheme)
	// ParameterCodec turns a request's options into its query.
	ParameterCodec = runtime.NewParameterCodec(Scheme)
)

func newScheme() *runtime.Scheme {
	groups := runtime.NewSchemeBuilder(
		appsv1.AddToScheme,
		authorizationv1.AddToScheme,
		batchv1.AddToScheme,
		coordinationv1.AddToScheme,
		corev1.AddToScheme,
		discoveryv1.AddToScheme,
	)
	scheme := runtime.NewScheme()
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
}
