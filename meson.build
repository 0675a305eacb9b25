project(
  'kmeanspp_fast',
  'c',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=c11'],
)

fs = import('fs')
py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
cython = find_program('cython')

openmp = dependency('openmp', required: get_option('openmp'))
if not openmp.found()
  warning('Building without OpenMP: kmeanspp_fast will run on one thread.')
endif

subdir('kmeanspp_fast/_kernels')

install_subdir(
  'kmeanspp_fast',
  install_dir: py.get_install_dir(),
  exclude_files: ['_kernels/meson.build'],
  exclude_directories: [
    '__pycache__',
    '_kernels/__pycache__',
    '_chunked/__pycache__',
    '_input/__pycache__',
    '_refine/__pycache__',
    'estimators/__pycache__',
    '_seeding/__pycache__',
    '_selection/__pycache__',
  ],
  install_tag: 'python-runtime',
)

summary({'variants': variants, 'OpenMP': openmp.found()}, bool_yn: true, list_sep: ', ')
