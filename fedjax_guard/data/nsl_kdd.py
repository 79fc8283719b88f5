"""NSL-KDD (Tavallaee et al., 2009): connections, labelled by attack and by family."""

import numpy as np

from fedjax_guard.data.categories import categories
from fedjax_guard.data.cells import Columns
from fedjax_guard.data.recipes import Recipe, by_position

_FEATURES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
    num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
    serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
    srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
"""
_ATTACKS = {
    "dos": "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    "probe": "ipsweep mscan nmap portsweep saint satan",
    "r2l": "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack snmpguess spy "
    "warezclient warezmaster worm xlock xsnoop",
    "u2r": "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
}
_FAMILIES = {attack: family for family, attacks in _ATTACKS.items() for attack in attacks.split()}


def nsl_kdd(columns: tuple[str, ...] = ()) -> Recipe:
    """Labels by `family`, or by `attack`. The difficulty score is never a feature."""
    names = (*_FEATURES.split(), "attack", "difficulty")[: 42 if len(columns) == 42 else None]
    recipe = Recipe(
        columns=names,
        label="family",
        labels=("family", "attack", "difficulty"),
        tidy=_add_families,
        credit="NSL-KDD is by Tavallaee et al., 2009.",
    )
    return by_position(recipe, columns, features=41)


def _add_families(columns: Columns) -> tuple[Columns, list[str]]:
    """Groups the attacks of the training and the test file. Any other name stays as it is."""
    if "attack" not in columns:
        return columns, []
    names, codes = categories(columns["attack"])
    families = [_FAMILIES.get(name.casefold().rstrip("."), name.rstrip(".")) for name in names]
    return columns | {"family": np.array([*families, ""], object)[codes]}, []
