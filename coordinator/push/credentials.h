// AWS's credentials, from the places where botocore looks, and in its order. A place that is set up
// in a way that we cannot follow is an error: the next would sign as someone else.
#pragma once

#include "push/aws_services.h"

MUST_CHECK bool credentials_find(struct aws *aws, struct credentials *credentials,
                                 struct error *error);
