#ifndef HEPTARE_HEALTH_H
#define HEPTARE_HEALTH_H

#include "ads.h"

void publish_health(const struct rule *rule);

#endif
