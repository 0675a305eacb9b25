import numpy as np
from ._data import Data
from ._options import *
from ._seeding.plusplus import plusplus
from ._refine.lloyd import Lloyd
def kmeans_plusplus(X,k,*,n_local_trials=None,random_state=None,sample_weight=None,n_threads=None):
    data=Data(X,sample_weight); data.use_threads(n_threads,k)
    return plusplus(data,k,seed_from(random_state),n_local_trials)[:2]
def kmeans(X,k,*,init=None,max_iter=300,tol=1e-4,random_state=None,sample_weight=None,n_threads=None):
    data=Data(X,sample_weight); data.use_threads(n_threads,k)
    if init is None: init=plusplus(data,k,seed_from(random_state))[0]
    return Lloyd(data,k).run(init,max_iter,tol)
def assign(X,centers,n_threads=None):
    data=Data(X); data.use_threads(n_threads,len(centers))
    s=data.search(centers); l=np.empty(data.n,np.int32); s.assign(l); data.check(s); return l
init_centers=None
