# A transaction is atomic in its own region. Its items replicate one by one.
name: Another region sees money that does not exist
regions: [us-east-1, eu-west-1]
tables:
  accounts:
    partition_key: id
    items:
      - {id: checking, balance: 100}
      - {id: savings, balance: 0}
steps:
  - pause: {from: us-east-1, to: eu-west-1}
  - transaction:
      region: us-east-1
      writes:
        - update: {key: {id: checking}, add: {balance: -30}}
        - update: {key: {id: savings}, add: {balance: 30}}
  - step: {from: us-east-1, to: eu-west-1}
  - expect:
      region: eu-west-1
      items:
        - {id: checking, balance: 100}
        - {id: savings, balance: 30}
  - heal
  - expect: converged
---
name: With both balances in one item, they travel together
regions: [us-east-1, eu-west-1]
tables:
  accounts:
    partition_key: owner
    items:
      - {owner: ada, checking: 100, savings: 0}
steps:
  - note: An item is the largest thing that replicates whole. Write it in one region only.
  - pause: {from: us-east-1, to: eu-west-1}
  - update: {region: us-east-1, key: {owner: ada}, add: {checking: -30, savings: 30}}
  - expect: {region: eu-west-1, item: {owner: ada, checking: 100, savings: 0}}
  - step: {from: us-east-1, to: eu-west-1}
  - expect: {region: eu-west-1, item: {owner: ada, checking: 70, savings: 30}}
  - heal
  - expect: converged
