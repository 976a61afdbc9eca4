"""The one loop that turns photographs and a request into finished, checked photographs.

    source -> read facts -> plan -> place, crop -> editor -> composite -> judge -> result
                                                     ^-------- retry --------'

`job` says what is asked, `tasks` plans it, `run` is the loop, and `edit` has its drivers.
"""
