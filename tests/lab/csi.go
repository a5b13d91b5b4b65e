package lab

import (
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OtherDriver is a CSI driver other than Longhorn's.
const OtherDriver = "block.csi.example.com"

// AttachOtherVolume attaches a volume of OtherDriver that no pod uses any more. It stays until detach is called.
func (n *Node) AttachOtherVolume(name string) (detach func()) {
	l := n.lab
	api := l.Kube.StorageV1().VolumeAttachments()
	put(l, &lastWritten{}, api, &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: "csi-" + name},
		Spec: storagev1.VolumeAttachmentSpec{Attacher: OtherDriver, NodeName: n.Name,
			Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &name}},
		Status: storagev1.VolumeAttachmentStatus{Attached: true},
	})
	return func() { l.must(api.Delete(l.t.Context(), "csi-"+name, metav1.DeleteOptions{})) }
}
