# "Last" means last by each writer's own clock.
name: The earlier write wins, because its clock is ahead
regions: [us-east-1, eu-west-1]
tables:
  orders: {partition_key: id}
steps:
  - skew: {region: us-east-1, by: 5m}
  - isolate: eu-west-1
  - put: {region: us-east-1, item: {id: order-1, status: packed}}
  - put: {region: eu-west-1, item: {id: order-1, status: shipped}}
  - heal
  - wait
  - expect: {item: {id: order-1, status: packed}}
  - expect: {lost_writes: 1}
---
name: With an item for each stage, no clock has a say
regions: [us-east-1, eu-west-1]
tables:
  orders:
    partition_key: id
    sort_key: {stage: number}
steps:
  - note: The application numbers the stages. The status is that of the highest one.
  - skew: {region: us-east-1, by: 5m}
  - isolate: eu-west-1
  - put: {region: us-east-1, item: {id: order-1, stage: 1, status: packed}}
  - put: {region: eu-west-1, item: {id: order-1, stage: 2, status: shipped}}
  - heal
  - wait
  - expect:
      items:
        - {id: order-1, stage: 1, status: packed}
        - {id: order-1, stage: 2, status: shipped}
  - expect: {lost_writes: 0}
