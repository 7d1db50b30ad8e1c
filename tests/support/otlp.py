"""Reads OTLP's profiles with OpenTelemetry's own messages, and holds them to its rules."""

from collections import Counter, namedtuple

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest as Request,
)

from support.runs import Frame

Sample = namedtuple("Sample", "service type frames attributes value seconds profile")


def check_dictionary(request):
    unknown = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == unknown
    for field in request.dictionary.DESCRIPTOR.fields:
        table = getattr(request.dictionary, field.name)
        entries = [e if isinstance(e, str) else e.SerializeToString() for e in table]
        assert not entries[0] and len(set(entries)) == len(entries), field.name


def read_frame(dictionary, index):
    (line,) = dictionary.location_table[index].lines
    function, texts = dictionary.function_table[line.function_index], dictionary.string_table
    file = texts[function.filename_strindex]
    return Frame(texts[function.name_strindex], file or None, line.line or None)


def read_samples(data):
    """Their frames are from the root."""
    request = Request.FromString(data)
    check_dictionary(request)
    dictionary, texts = request.dictionary, request.dictionary.string_table
    frames = [None, *(read_frame(dictionary, i) for i in range(1, len(dictionary.location_table)))]
    stacks = [tuple(frames[i] for i in s.location_indices[::-1]) for s in dictionary.stack_table]
    pairs = [(texts[a.key_strindex], a.value.string_value) for a in dictionary.attribute_table]
    found = []
    for group in request.resource_profiles:
        resource = {pair.key: pair.value.string_value for pair in group.resource.attributes}
        for profile in (profile for scope in group.scope_profiles for profile in scope.profiles):
            kind = profile.sample_type
            kind = f"{texts[kind.type_strindex]}/{texts[kind.unit_strindex]}"
            for sample in profile.samples:
                attributes = dict(pairs[i] for i in sample.attribute_indices)
                assert len(attributes) == len(sample.attribute_indices) and sample.stack_index
                (value,), stack = sample.values, stacks[sample.stack_index]
                seconds = value * (profile.period or 1) / 1e9
                service = resource["service.name"]
                found.append(Sample(service, kind, stack, attributes, value, seconds, profile))
    return found


def seconds_by(key, samples):
    sums = Counter()
    for sample in samples:
        sums[key(sample)] += sample.seconds
    return dict(sums)
