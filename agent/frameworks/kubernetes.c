// Labels a process with its container, pod and namespace.
#include "frameworks/process_facts.h"

#include "common/text.h"
#include "os/container.h"

#define LABEL_CONTAINER_ID "container.id"
#define LABEL_POD "k8s.pod"
#define LABEL_NAMESPACE "k8s.namespace"

// The kubelet's names are no secrets, though they look generated, so they are not masked.
static void set_if_known(struct process_info *info, const char *key, const char *value)
{
    if (*value)
        labels_set(&info->labels, key, value);
}

static bool is_in_parents_container(const struct container *container,
                                    const struct process_info *parents)
{
    struct label id;
    return parents && (labels_find(parents->labels.text, LABEL_CONTAINER_ID, &id)
                           ? text_equal(id.value, container->id)
                           : !*container->id && labels_find(parents->labels.text, LABEL_POD, &id));
}

void kubernetes_label(struct process_facts *facts, struct process_info *info,
                      const struct process_info *parents)
{
    struct container container = {0};
    container_find_id(&container, facts->pid);
    if (is_in_parents_container(&container, parents))
        return; // it inherits them
    bool has_service = process_facts_variable(facts, "KUBERNETES_SERVICE_HOST");
    if (*container.id || has_service)
        container_find_pod(&container, facts->pid);
    set_if_known(info, LABEL_CONTAINER_ID, container.id);
    set_if_known(info, "k8s.container", container.name);
    set_if_known(info, LABEL_POD, container.pod);
    set_if_known(info, LABEL_NAMESPACE, container.namespace);

    // The pod's name, unless it has the node's network or sets a name of its own.
    const char *host = has_service ? process_facts_variable(facts, "HOSTNAME") : NULL;
    if (host && !*container.pod)
        process_info_set_label(info, LABEL_POD, host, SIZE_MAX);
}

// Pods of two namespaces may have one name.
void kubernetes_name_job(struct process_info *info)
{
    struct label pod, namespace, known;
    if (!info->is_root || labels_find(info->labels.text, LABEL_JOB, &known) ||
        !labels_find(info->labels.text, LABEL_POD, &pod))
        return;
    struct buffer name = {0};
    buffer_append_text(&name, "pod ");
    if (labels_find(info->labels.text, LABEL_NAMESPACE, &namespace))
        buffer_format(&name, "%s/", namespace.value);
    buffer_append_text(&name, pod.value);
    labels_set(&info->labels, LABEL_JOB, buffer_text(&name));
    buffer_fini(&name);
}
